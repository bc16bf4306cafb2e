"""Checks the calls of a trace against targets."""
