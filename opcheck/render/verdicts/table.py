"""The gate's verdict for the terminal."""

from collections.abc import Iterator

from rich.console import Group
from rich.text import Text

from opcheck.core.text import printable
from opcheck.gate.verdict import Verdict
from opcheck.render import verdict_words as wording
from opcheck.render import words
from opcheck.render.console import BLANK, paragraph
from opcheck.render.formats import View
from opcheck.render.verdict_words import MAX_PLACES

_STYLES = {"error": "bold red", "warning": "yellow", "note": "bold", "waived": "dim"}


def render(verdict: Verdict, view: View) -> Group:
    """Return the findings by cause, the checklist, the notes and the outcome."""
    width, list_unknown = view
    parts: list[Text] = []
    for cause in wording.causes(wording.shown(verdict, list_unknown)):
        parts += [*_cause(cause, width), BLANK]
    parts += _checklist(verdict, width)
    parts += [paragraph(f"note: {note}", width) for note in wording.notes(verdict, list_unknown)]
    if len(wording.shown(verdict, list_unknown)) < len(verdict.findings):
        parts.append(paragraph("note: an unknown call is not a pass; --list-unknown lists them", width))
    parts += [paragraph(f"error: {error}", width, style="bold red") for error in verdict.errors]
    for target in verdict.targets:
        parts.append(paragraph(f"{target.name} ({target.how_known}): {words.environment(target)}", width, style="dim"))
    parts += _totals(verdict, width)
    style = "bold red" if verdict.exit_code else "bold"
    return Group(*parts, Text(wording.last_line(verdict), style, no_wrap=True, overflow="ignore"))


def _checklist(verdict: Verdict, width: int) -> Iterator[Text]:
    yield from (paragraph(f"assumed: {assumption}", width, style="bold") for assumption in verdict.assumptions)
    if steps := wording.checklist(verdict):
        yield paragraph("checklist:", width, style="bold")
        items = {step: wording.step_in_words(step, targets, verdict) for step, targets in steps.items()}
        yield from (paragraph(f"[ ] {text}", width, indent=2) for step, text in items.items() if step.is_needed)
        if others := [text for step, text in items.items() if not step.is_needed]:
            yield paragraph("Or, in place of transfer_to_npu, change these lines:", width, indent=2, style="dim")
            yield from (paragraph(f"- {text}", width, indent=4, style="dim") for text in others)
        yield BLANK


def _totals(verdict: Verdict, width: int) -> Iterator[Text]:
    if rows := wording.totals(verdict):
        rows = [wording.TOTALS, *([printable(cell) for cell in row] for row in rows)]
        first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
        for row in rows:
            cells = [row[0].ljust(first), *(cell.rjust(size) for cell, size in zip(row[1:], others, strict=True))]
            yield Text("  ".join(cells), no_wrap=True, overflow="ignore")
    elif verdict.totals and verdict.totals[0].peak_bytes:
        size = wording.peak(verdict.totals[0].peak_bytes)
        yield paragraph(f"the tensors on one card peak at an estimated {size}", width, style="dim")


def _cause(cause: wording.Cause, width: int) -> Iterator[Text]:
    first = cause.findings[0]
    level = first.level
    yield paragraph(f"{level}: {cause.title}", width, style=_STYLES[level])
    if first.waived is not None:
        yield paragraph(first.waived, width, indent=2, style="dim")
        return
    if first.arose:
        yield paragraph(wording.where_it_comes_from(first), width, indent=2, style="bold")
    operators = cause.by_operator()
    indent = 2 if len(operators) == 1 else 4
    advice = {name: [*wording.advice(findings[0]), findings[0].source] for name, findings in operators.items()}
    first_advice, *others = advice.values()
    shared = [line for line in first_advice if len(others) > 1 and all(line in lines for lines in others)]
    yield from _advice(shared, width, indent=2)  # for many operators, what holds for all of them is said once
    for name, findings in operators.items():
        if len(operators) > 1:
            yield paragraph(name, width, indent=2)
        for finding in findings[:MAX_PLACES]:
            calls = f" ({how_often})" if (how_often := wording.how_often(finding)) else ""
            yield paragraph(f"at {wording.place(finding)}{calls}", width, indent, style="cyan")
            if finding.library:
                yield paragraph(f"through {finding.library}", width, indent + 3, style="dim")
        if len(findings) > MAX_PLACES:
            yield paragraph(f"and {len(findings) - MAX_PLACES:,} more; --format json lists every line", width, indent)
        yield from _advice([line for line in advice[name] if line not in shared], width, indent)


def _advice(lines: list[str], width: int, indent: int) -> Iterator[Text]:
    for line in filter(None, lines):
        yield paragraph(line, width, indent, style="dim" if words.safe_link(line) else "")
