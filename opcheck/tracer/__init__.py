"""Records the calls of a program. Needs only torch and the standard library."""
