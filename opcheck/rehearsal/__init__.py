"""Runs a job so that it reads back what it writes, while the user's files stay as they were."""
