"""A report as one self-contained page. Its script builds the grid from data, and only ever sets text."""

from typing import Any

import jinja2

from opcheck.core.dtypes import DTYPES
from opcheck.core.report import Cell, Report, Target
from opcheck.render import words


def render(report: Report) -> str:
    ops, dtypes = report.ops, report.dtypes
    distinct: dict[Cell, int] = {}

    def row(target: Target, op: str) -> list[int]:
        cells = target.ops.get(op, {})
        return [distinct.setdefault(cells[dtype], len(distinct)) if dtype in cells else -1 for dtype in dtypes]

    targets = [
        {
            "name": target.name,
            "known": target.how_known,
            "rows": [row(target, op) for op in ops],
            "sources": {op: words.safe_link(link) for op, link in target.sources.items()},
        }
        for target in report.targets
    ]
    data = {
        "ops": ops,
        "dtypes": [[dtype, DTYPES[dtype].short] for dtype in dtypes],
        "targets": targets,
        "cells": [_facts(cell) for cell in distinct],
        "symbols": words.SYMBOLS,
    }
    loader = jinja2.PackageLoader("opcheck.render")
    template = jinja2.Environment(loader=loader, autoescape=True, keep_trailing_newline=True).get_template("page.html")
    return template.render(report=report, words=words, data=data, statuses=words.statuses_in(report))


def _facts(cell: Cell) -> dict[str, Any]:
    facts = {
        "status": cell.status,
        "text": words.cell_text(cell),
        "detail": cell.detail,
        "call": cell.call,
        "repro": cell.repro,
        "mark": words.mark(cell),
        "evidence": cell.evidence,
        "limits": cell.limited_by,
        "argument": cell.argument,
        "source": words.safe_link(cell.source),
        "backward": cell.backward and _facts(cell.backward),
    }
    return {key: value for key, value in facts.items() if value}
