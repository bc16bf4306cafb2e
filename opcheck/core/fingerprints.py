"""Fingerprints, by which a file is known to hold exactly what a server sent."""

import zlib
from typing import NamedTuple

FIRST_BYTES = 256  # of a download; a file that starts with these holds at least a part of it
_CHUNK = 2**20


class Fingerprint(NamedTuple):
    size: int = 0
    crc: int = 0

    def extended(self, chunk: bytes | memoryview) -> "Fingerprint":
        """Return the fingerprint after these further bytes."""
        return Fingerprint(self.size + len(chunk), zlib.crc32(chunk, self.crc))


def fingerprint_of(path: str) -> Fingerprint:
    """Return the fingerprint of a file's content."""
    fingerprint = Fingerprint()
    with open(path, "rb") as file:
        while chunk := file.read(_CHUNK):
            fingerprint = fingerprint.extended(chunk)
    return fingerprint
