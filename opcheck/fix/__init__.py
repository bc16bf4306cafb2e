"""Writes the patch that ports a program, and proves it."""
