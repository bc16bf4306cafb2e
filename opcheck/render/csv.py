"""CSV: a line for each cell, or for each row of a listing."""

import csv
import io
from collections.abc import Iterable, Sequence

from opcheck.core.report import Report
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
                *(op, dtype, target.name, target.device, target.evidence, target.origin, cell.status, cell.cases),
                *(cell.refused, cell.error, cell.detail, cell.call, target.source_of(op, cell)),
                *((cell.backward.status, cell.backward.detail) if cell.backward else ("", "")),
            ]
            for op in report.ops
            for dtype in dtypes
            for target in report.targets
            if (cell := target.ops.get(op, {}).get(dtype))
        ),
    )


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
