"""Pieces for the terminal. Text goes in as rich's Text, so it is never read as markup."""

import textwrap
from collections.abc import Iterable, Sequence

from rich import box
from rich.table import Table
from rich.text import Text

from opcheck.core.status import Status
from opcheck.core.text import printable

STYLES = {
    Status.SUPPORTED: "green",
    Status.SLOW: "cyan",
    Status.UNKNOWN: "dim",
    Status.PARTIAL: "yellow",
    Status.FALLBACK: "yellow",
    Status.DOWNCAST: "yellow",
    Status.UNSUPPORTED: "red",
    Status.WRONG: "bold magenta",
    Status.TIMEOUT: "bold red",
    Status.CRASH: "bold red",
}
BLANK = Text()


def paragraph(
    text: str, width: int, indent: int = 0, hang: int = 2, style: str = "", max_lines: int | None = None
) -> Text:
    """Return the text wrapped at spaces only, so that links and paths stay whole."""
    lines = textwrap.wrap(
        printable(text),
        width,
        initial_indent=" " * indent,
        subsequent_indent=" " * (indent + hang),
        break_long_words=False,
        break_on_hyphens=False,
        max_lines=max_lines,
    )
    return Text("\n".join(lines), style, no_wrap=True, overflow="ignore")


def table(headings: Sequence[str], rows: Iterable[Sequence[str | Text]]) -> Table:
    """Return a table. A heading may have several lines, and must be printable already."""
    result = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for title in headings:
        result.add_column(Text(title), overflow="fold")
    for row in rows:
        result.add_row(*(value if isinstance(value, Text) else Text(printable(value)) for value in row))
    return result
