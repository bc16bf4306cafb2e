"""Runs cases in a child process. Needs only torch and the standard library, on Python 3.8 or later."""
