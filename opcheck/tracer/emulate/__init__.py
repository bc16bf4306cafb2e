"""Shows a program a device that is absent. Each folder here is one profile."""
