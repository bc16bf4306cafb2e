"""opcheck."""
