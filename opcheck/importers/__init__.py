"""Builds documented targets, one module a source."""
