"""CSV in which users' text stays text."""

import csv
import io
from collections.abc import Iterable, Sequence

from opcheck.core.text import printable


def to_csv(columns: Sequence[str], values: Iterable[Sequence[object]]) -> str:
    """Return a heading line, and then a line for each row."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([columns, *([_inert(value) for value in row] for row in values)])
    return text.getvalue()


def _inert(value: object) -> object:
    """Return a value that no spreadsheet takes for a formula."""
    if not isinstance(value, str):
        return value
    line = printable(value)
    if line.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{line}"
    return line
