"""Sizes of memory, as people type them and as opcheck prints them."""

import re

from opcheck.core.errors import OpcheckError

# The "64 GB" of a card is 64 GiB, so both spellings count in powers of two.
_UNITS = ("B", "KiB", "MiB", "GiB", "TiB")
_SIZE = re.compile(r"([0-9]{1,18}(?:\.[0-9]{1,9})?) *(?:([kmgt])(?:i?b)?|b)", re.IGNORECASE)


def parse_size(text: str) -> int:
    """Return the bytes in a size such as `64GB`, `64 GiB` or `512m`."""
    found = _SIZE.fullmatch(text.strip())
    if not found or not float(found[1]):
        raise OpcheckError(f"{text!r:.40} is not a size of memory; give a number and a unit, such as 64GB")
    return int(float(found[1]) * 1024 ** " kmgt".index((found[2] or " ").lower()))


def size_in_words(size: int) -> str:
    """Return a number of bytes as a text such as "1.5 GiB"."""
    power = min(max(size.bit_length() - 1, 0) // 10, len(_UNITS) - 1)
    if power:
        return f"{size / 1024**power:,.1f} {_UNITS[power]}"
    return f"{size} B"
