"""A report as CSV, with a line for each cell."""

from opcheck.core.report import Cell, Report
from opcheck.render.formats import View
from opcheck.render.spreadsheet import to_csv

_COLUMNS = (
    *("op", "dtype", "target", "device", "evidence", "origin", "status", "cases", "refused", "error", "detail"),
    *("call", "source", "backward", "backward_detail"),
)


def render(report: Report, view: View) -> str:
    """Return the report as CSV."""
    dtypes = report.dtypes
    return to_csv(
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
