"""The release of opcheck."""

VERSION = "0.1.0"
