"""CSV: a line for each cell, or for each row of a listing."""

import csv
import io
from collections.abc import Iterable, Sequence

from opcheck.core.report import Cell, Report
from opcheck.core.text import printable

_COLUMNS = (
    *("op", "dtype", "target", "device", "evidence", "origin", "status", "cases", "refused", "error", "detail"),
    *("call", "source", "backward", "backward_detail"),
)


def render(report: Report) -> str:
    dtypes = report.dtypes
    return rows(
        _COLUMNS,
        (
            [
                *(op, dtype, target.name, target.device, cell.evidence or target.evidence, target.origin, cell.status),
                *(cell.cases, cell.refused, cell.error, _detail(cell), cell.call, target.source_of(op, cell)),
                *((cell.backward.status, _detail(cell.backward)) if cell.backward else ("", "")),
            ]
            for op in report.ops
            for dtype in dtypes
            for target in report.targets
            if (cell := target.ops.get(op, {}).get(dtype))
        ),
    )


def _detail(cell: Cell) -> str:
    """Return the reason, and then what has no column of its own."""
    parts = [cell.evidence, cell.detail, *(f"limit: {text}" for text in cell.limited_by)]
    return "; ".join(filter(None, parts))


def rows(columns: Sequence[str], values: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([columns, *([_inert(value) for value in row] for row in values)])
    return text.getvalue()


def _inert(value: object) -> object:
    """A spreadsheet takes text that starts with one of these for a formula."""
    if not isinstance(value, str):
        return value
    line = printable(value)
    return f"'{line}" if line.lstrip().startswith(("=", "+", "-", "@")) else line
