"""Small helpers for text that people type and text that opcheck prints."""

import os
import re
from collections.abc import Iterable

# Control characters, line separators, lone surrogates and the marks that reorder text.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_SPACES = re.compile(r"\s+")
_LINE_BREAK_OR_TAB = re.compile(r"[\r\n\t]")


def printable(text: object) -> str:
    """Return the text as one line that no terminal or CI runner acts on."""
    line = _SPACES.sub(lambda found: " " if _LINE_BREAK_OR_TAB.search(found[0]) else found[0], str(text))
    line = spelled_out(line)
    # Runners read `##[command]` anywhere in a line, and `::command::` at the start of one, which wrapping can make.
    return re.sub(r"(?<!\S)::", ": :", line).replace("##[", "## [").replace("##vso[", "## vso[")


def spelled_out(line: str) -> str:
    """Return the line with each control character written as an escape, such as `\\x1b`."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], line)


def path_as_text(path: str) -> str:
    """Return a path that JSON can hold. Bytes of its name that are not UTF-8 are written as escapes."""
    return os.fsencode(path).decode(errors="backslashreplace")


def split_commas(values: Iterable[str] | None) -> list[str]:
    """Return the items of a list option, which may be repeated or have commas."""
    return [part.strip() for value in values or () for part in value.split(",") if part.strip()]


def plural(count: int, noun: str) -> str:
    """Return a count with its noun, such as "1 call" or "2 calls"."""
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def some_of(names: Iterable[str], limit: int) -> str:
    """Return up to `limit` names with commas between them, and the number of those left out."""
    listed = list(names)
    return ", ".join(listed[:limit]) + (f" and {len(listed) - limit:,} more" if len(listed) > limit else "")


def version_key(version: str) -> list[int]:
    """Return a key that sorts 2.7.1 before 2.11.0."""
    return [int(number) for number in re.findall(r"[0-9]{1,9}", version)]
