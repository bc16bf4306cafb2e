"""The vocabulary and the file formats. Imports nothing else of opcheck."""
