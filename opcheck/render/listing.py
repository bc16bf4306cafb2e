"""A plain list of rows, in each format."""

from collections.abc import Sequence
from typing import Any

from rich.console import Group

from opcheck.core.files import to_json
from opcheck.render import console, markup
from opcheck.render.spreadsheet import to_csv

FORMAT = 1


def render(kind: str, width: int, name: str, rows: list[dict[str, Any]], remarks: Sequence[str]) -> str | Group:
    """Return the rows in one format. JSON holds them under `name`."""
    if kind == "json":
        return to_json({"format": FORMAT, name: rows}, depth=2)
    columns = list(rows[0])
    if kind == "csv":
        return to_csv(columns, ([v if type(v) in (int, float) else _text(v) for v in row.values()] for row in rows))
    texts = [[_text(value) for value in row.values()] for row in rows]
    if kind == "markdown":
        table = markup.table(columns, ([markup.escape(text) for text in row] for row in texts))
        return markup.document([table, *map(markup.escape, remarks)])
    return Group(console.table(columns, texts), console.BLANK, *(console.paragraph(line, width) for line in remarks))


def _text(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_text(item)}" for key, item in value.items())
    if isinstance(value, list):
        return " ".join(map(_text, value))
    if value is None:
        return "unknown"
    if isinstance(value, bool):
        return ("no", "yes")[value]
    return str(value)
