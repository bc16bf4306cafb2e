"""Compares the values of two runs, for `--compare` and for `fix`."""
