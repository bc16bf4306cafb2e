"""Stops a job at its system calls, so that the command can refuse a call or change its arguments."""
