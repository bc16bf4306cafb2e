"""A report as Markdown that stays readable on GitHub."""

from collections.abc import Iterator

from opcheck.core.dtypes import DTYPES
from opcheck.core.report import Cell, Report
from opcheck.core.status import Status
from opcheck.core.text import plural
from opcheck.render import words
from opcheck.render.formats import View
from opcheck.render.markup import code, document, escape, folded, link, table

GROUP_FROM = 60  # operators
FOLD_FROM = 8  # reasons
MAX_DTYPES_IN_WORDS = 4
_SYMBOLS = {**words.SYMBOLS, Status.SUPPORTED: "✓", Status.UNSUPPORTED: "✗", Status.PARTIAL: "◐"}
_NAMESPACES = ("nn.functional", "linalg", "fft", "special", "masked", "signal", "sparse", "to")


def render(report: Report, view: View) -> str:
    """Return the grid, the targets and the reasons as Markdown."""
    grids = [_one_operator(report)] if len(report.ops) == 1 else _many_operators(report)
    targets = "\n".join(
        f"- **{escape(target.name)}** ({target.how_known}): {escape(words.environment(target))}."
        f" {summary[0].upper() + summary[1:]}."
        for target, summary in zip(report.targets, map(words.summary, report.targets), strict=True)
    )
    sources = " ".join(map(escape, words.credits(report.targets)))
    return document([*grids, targets, _reasons(report), sources and f"<sub>{sources}</sub>"])


def _one_operator(report: Report) -> str:
    (op,) = report.ops
    return table(
        [code(op), *(_heading(words.heading(target)) for target in report.targets)],
        ([dtype, *(_in_words(target.stored(op, dtype)) for target in report.targets)] for dtype in report.dtypes),
    )


def _heading(lines: list[str]) -> str:
    return f"{escape(lines[0])} ({escape(', '.join(lines[1:]))})"


def _in_words(cell: Cell) -> str:
    return words.cell_text(cell) + _gradient(cell)


def _gradient(cell: Cell) -> str:
    if not cell.backward:
        return ""
    return f", backward {_status(cell.backward)}"


def _status(cell: Cell) -> str:
    if cell.evidence:
        return f"{cell.status} ({cell.evidence})"
    return str(cell.status)


def _many_operators(report: Report) -> Iterator[str]:
    dtypes = report.dtypes
    ops = report.ops
    in_words = len(dtypes) <= MAX_DTYPES_IN_WORDS
    named = len(report.targets) > 1

    def shown(cell: Cell | None) -> str:
        if cell and in_words:
            return _status(cell) + _gradient(cell)
        return "/".join(
            _SYMBOLS[part.status] + escape(words.mark(part)) for part in (cell, cell and cell.backward) if part
        )

    def rows(op: str) -> Iterator[list[str]]:
        for index, target in enumerate(report.targets):
            label = [f"{escape(target.name)} ({words.evidence(target)})"] if named else []
            yield ["" if index else code(op), *label, *(shown(target.ops.get(op, {}).get(dtype)) for dtype in dtypes)]

    if not named:
        yield f"Target: {_heading(words.heading(report.targets[0]))}"
    if not in_words:
        legend = [f"{_SYMBOLS[status]} {status}" for status in words.statuses_in(report)]
        legend += map(escape, words.legend_of_marks(report))
        yield "Legend: " + ", ".join(legend + (["a/b is forward/backward"] if words.has_gradients(report) else []))
    groups: dict[str, list[str]] = {}
    for op in ops:
        namespace = next((name for name in _NAMESPACES if op.startswith(f"{name}.")), "torch")
        groups.setdefault(namespace if len(ops) >= GROUP_FROM else "", []).append(op)
    headings = [
        "operator",
        *(["target"] if named else []),
        *(dtype if in_words else DTYPES[dtype].short for dtype in dtypes),
    ]
    for namespace, members in groups.items():
        if len(groups) > 1:
            yield f"### {'Casts' if namespace == 'to' else namespace} ({plural(len(members), 'operator')})"
        yield table(headings, (row for op in members for row in rows(op)), None if in_words else 1 + named)


def _reasons(report: Report) -> str:
    several = len(report.ops) > 1
    lines = [
        f"- {escape(reason.target.name)}, **{reason.verdict}**: {escape(reason.where(6 if several else 30, several))}:"
        f" {escape(reason.text)}{link('source', reason.source)}"
        for reason in words.reasons(report)
    ]
    if len(lines) >= FOLD_FROM:
        return folded(plural(len(lines), "reason"), "\n".join(lines))
    return "\n".join(["Reasons:\n", *lines]) if lines else ""
