"""Notes a summary of each value that a program computes, for `--compare`."""
