"""Turns reports, diffs and verdicts into text: one file a format."""
