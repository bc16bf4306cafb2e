"""Starts tracing in each process of a job, and says how the process ended."""
