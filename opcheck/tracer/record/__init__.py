"""Notes the calls that a program makes."""
