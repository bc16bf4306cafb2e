"""The gate's verdict for the terminal. It leaves out what it must to fit one screen."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from rich.console import Group
from rich.text import Text

from opcheck.core.text import plural, printable, some_of
from opcheck.gate.causes import Cause
from opcheck.gate.findings import Finding
from opcheck.gate.verdict import Verdict
from opcheck.render import cause_words, words
from opcheck.render import verdict_words as wording
from opcheck.render.console import BLANK, paragraph
from opcheck.render.formats import View

SCREEN = 40  # lines; what --speed and --list-unknown add comes on top
_ALL = 10**9
_MOST_SLOW = 10  # causes
_FEWEST_CAUSES = 4  # before the least detail is chosen
_STYLES = {"error": "bold red", "warning": "yellow", "slow": "cyan", "note": "bold", "waived": "dim"}


class _Detail(NamedTuple):
    """How much is shown."""

    findings: int  # beneath one cause
    items: int  # of the checklist, of the notes and of any other list
    lines: int  # of one paragraph
    has_reasons: bool
    has_extras: bool  # links, what is optional, and each target's versions

    @property
    def places(self) -> int:
        """Return how many of a cause's lines are named."""
        if self is _VERBOSE:
            return _ALL
        return 3 if self.has_reasons else 1

    @property
    def functions(self) -> int:
        """Return how many of the functions that did not run are named."""
        if self is _VERBOSE:
            return _ALL
        return wording.MAX_FUNCTIONS if self.has_reasons else 1


_VERBOSE = _Detail(_ALL, _ALL, _ALL, True, True)
_DETAILS = (_Detail(4, 8, 8, True, True), _Detail(3, 5, 5, True, False), _Detail(1, 2, 3, False, False))
_LEAST_DETAIL = _Detail(0, 1, 3, False, False)


class _Writer(NamedTuple):
    verdict: Verdict
    view: View
    detail: _Detail

    def text(self, words: str, indent: int = 0, style: str = "") -> Text:
        return paragraph(words, self.view.width, indent, style=style, max_lines=self.detail.lines)

    def some(self, items: Sequence[str], noun: str, indent: int = 0, style: str = "") -> Iterator[Text]:
        """Yield the items of a list that fit."""
        kept = (
            items
            if len(items) <= self.detail.items + 1 and self.detail is not _LEAST_DETAIL
            else items[: self.detail.items]
        )
        yield from (self.text(item, indent, style) for item in kept)
        if more := len(items) - len(kept):
            yield self.text(f"and {plural(more, f'more {noun}')}; --verbose shows all", indent, "dim")


def render(verdict: Verdict, view: View) -> Group:
    """Return the causes, the checklist, what to install, the notes and the outcome."""
    slow = [cause for cause in verdict.causes if cause.level == "slow"]
    urgent = [cause for cause in verdict.causes if cause.level != "slow"]
    detail, count = _fitting(verdict, view, urgent)
    slow_detail, slow_count = (_VERBOSE, _ALL) if view.is_verbose else (_DETAILS[0], _MOST_SLOW)
    writer = _Writer(verdict, view, detail)
    whole = _Writer(verdict, view, _VERBOSE)
    unknown = [finding for finding in verdict.findings if finding.level == "note" and view.shows_all]
    waived = [finding for finding in verdict.findings if finding.level == "waived" and view.is_verbose]
    return Group(
        *_causes(writer, urgent, count),
        *_causes(_Writer(verdict, view, slow_detail), slow, slow_count),
        *_without_a_cause(whole, "waived", waived),
        *_without_a_cause(whole, "unknown", unknown),
        *_after_the_causes(writer),
    )


def _fitting(verdict: Verdict, view: View, causes: list[Cause]) -> tuple[_Detail, int]:
    """Return the most detail, and the most causes, that one screen holds."""
    if view.is_verbose:
        return _VERBOSE, len(causes)
    counts = range(min(len(causes), SCREEN // 3), 0, -1)
    choices = [(detail, len(causes)) for detail in _DETAILS if len(causes) <= SCREEN]
    choices += [(_DETAILS[-1], count) for count in counts if count >= _FEWEST_CAUSES]
    choices += [(_LEAST_DETAIL, count) for count in counts or [0]]
    for detail, count in choices:
        writer = _Writer(verdict, view._replace(shows_all=False), detail)
        parts = [*_causes(writer, causes, count), *_after_the_causes(writer)]
        if sum(part.plain.count("\n") + 1 for part in parts) <= SCREEN:
            return detail, count
    return choices[-1]


def _causes(writer: _Writer, causes: list[Cause], count: int) -> Iterator[Text]:
    for cause in causes[:count]:
        yield from _cause(writer, cause)
        if writer.detail.has_reasons or cause is causes[-1]:
            yield BLANK
    if rest := causes[count:]:
        blocking = sum(cause.blocking for cause in rest)
        of_them = f", {blocking:,} of them blocking" if blocking else ""
        yield from (writer.text(f"and {plural(len(rest), 'more cause')}{of_them}; --verbose shows all"), BLANK)


def _cause(writer: _Writer, cause: Cause) -> Iterator[Text]:
    detail = writer.detail
    first = cause.findings[0]
    lists_findings = detail is _VERBOSE or cause_words.lies_elsewhere(cause)
    yield writer.text(f"{cause.level}: {cause.says}", style=_STYLES[cause.level])
    yield writer.text(cause_words.where(cause, detail.places), 2, "cyan")
    if detail.has_reasons and not lists_findings and (reason := cause_words.why(cause)):
        yield writer.text(reason, 2)
    if cause.fix:
        yield writer.text(f"fix: {cause.fix}", 2)
    if detail.has_reasons and first.gain:
        yield writer.text(first.gain, 2)
    count = cause_words.counted(cause, detail.has_reasons)
    if lists_findings and detail.findings:
        yield writer.text(f"{count}:", 2, "dim")
        yield from _findings_of(writer, cause)
    else:
        yield writer.text(count, 2, "dim")
    has_one_source = first.source and all(finding.source == first.source for finding in cause.findings)
    if detail is not _VERBOSE and detail.has_extras and has_one_source:
        yield writer.text(first.source, 2, "dim")


def _findings_of(writer: _Writer, cause: Cause) -> Iterator[Text]:
    detail = writer.detail
    findings = cause_words.shared(cause.findings)
    for finding, targets in findings[: detail.findings]:
        is_on_all = set(targets) == cause_words.targets_of(cause)
        yield from _finding(writer, finding, () if is_on_all else targets, cause)
    if detail is _VERBOSE or not detail.has_reasons:
        return
    if others := dict.fromkeys(finding.op for finding, _ in findings[detail.findings :]):
        yield writer.text(f"and more, in {some_of(others, 3)}", 4)
    if len(findings) == 1 and (reason := cause_words.why(cause)):
        yield writer.text(reason, 6)


def _finding(writer: _Writer, finding: Finding, targets: Iterable[str], cause: Cause | None = None) -> Iterator[Text]:
    scope = f" on {', '.join(targets)}" if targets else ""
    if writer.detail is not _VERBOSE:
        phase = " (backward)" if finding.phase == "backward" else ""
        yield writer.text(f"{finding.name}: {finding.status}{scope}, at {finding.place}{phase}", 4)
        return
    calls = f" ({how_often})" if (how_often := cause_words.how_often(finding)) else ""
    yield writer.text(f"{finding.name}: {finding.status}{scope}, at {finding.place}{calls}", 4)
    if finding.library:
        yield writer.text(f"through {finding.library}", 6, "dim")
    said = set()  # with the cause
    if cause:
        said = {f"fix: {cause.fix}", finding.gain}
        if finding.detail in cause.says:
            said.add(finding.detail)
    for line in (*cause_words.advice(finding), finding.waived, finding.source):
        if line and line not in said:
            yield writer.text(line, 6, "dim")


def _without_a_cause(writer: _Writer, title: str, findings: list[Finding]) -> Iterator[Text]:
    if findings:
        yield writer.text(f"{title}:", style=_STYLES[findings[0].level])
        for finding, targets in cause_words.shared(findings):
            yield from _finding(writer, finding, targets)
        yield BLANK


def _after_the_causes(writer: _Writer) -> Iterator[Text]:
    verdict, view, detail = writer
    for heading, tests in wording.tests(verdict):
        yield writer.text(heading, style="bold")
        yield from writer.some(tests, "test", 2)
    yield from (writer.text(line, style="bold") for line in wording.values(verdict))
    yield from _checklist(writer)
    yield from _installs(writer)
    notes = wording.notes(verdict, view.shows_all)
    note_writer = writer._replace(detail=_VERBOSE) if view.shows_all else writer
    yield from note_writer.some([f"note: {note}" for note in notes], "note")
    yield from (writer.text(f"note: {note}") for note in wording.hints(verdict, view.shows_all))
    yield from writer.some([f"error: {error}" for error in verdict.errors], "error", style="bold red")
    if detail is _VERBOSE or (detail.has_extras and len(verdict.targets) == 1):
        for target in verdict.targets:
            yield writer.text(f"{target.name} ({target.how_known}): {words.environment(target)}", style="dim")
    yield from _totals(writer)
    yield from (paragraph(line, view.width) for line in wording.coverage(verdict, detail.functions))
    yield writer.text(wording.checked_calls(verdict))
    yield paragraph(wording.outcome(verdict), view.width, style="bold red" if verdict.exit_code else "bold")


def _checklist(writer: _Writer) -> Iterator[Text]:
    verdict, _, detail = writer
    yield from writer.some([f"assumed: {assumption}" for assumption in verdict.assumptions], "assumption", style="bold")
    if steps := wording.checklist(verdict):
        yield writer.text("checklist:", style="bold")
        if detail is _VERBOSE:
            limit = _ALL
        elif detail.has_reasons:
            limit = cause_words.MAX_PLACES
        else:
            limit = 1
        items = {step: wording.step_in_words(step, targets, verdict, limit) for step, targets in steps.items()}
        yield from writer.some([f"[ ] {text}" for step, text in items.items() if step.is_needed], "step", 2)
        if detail.has_extras and (others := [f"- {text}" for step, text in items.items() if not step.is_needed]):
            yield writer.text("Or, in place of transfer_to_npu, change these lines:", 2, "dim")
            yield from writer.some(others, "change", 4, "dim")


def _installs(writer: _Writer) -> Iterator[Text]:
    detail = writer.detail
    for plan, targets in list(wording.installs(writer.verdict).items())[: detail.items]:
        yield writer.text(f"install: {wording.versions(plan, targets, writer.verdict)}", style="bold")
        packages = [package for package in plan.packages if detail is _VERBOSE or not package.is_optional]
        packages = packages[: detail.items + 1]
        commands = dict.fromkeys(filter(None, (*plan.commands, *(package.command for package in packages))))
        yield from (Text(f"  {printable(command)}", no_wrap=True, overflow="ignore") for command in commands)
        for package in packages:
            yield writer.text(wording.package_in_words(package), 2)
            if detail.has_extras:
                yield writer.text(package.url, 4, "dim")
        yield from writer.some(wording.install_notes(plan, detail is _VERBOSE), "note", 2, "dim")


def _totals(writer: _Writer) -> Iterator[Text]:
    verdict = writer.verdict
    if rows := wording.totals(verdict):
        rows = [wording.TOTALS, *([printable(cell) for cell in row] for row in rows)]
        first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
        for row in rows:
            cells = [row[0].ljust(first), *(cell.rjust(size) for cell, size in zip(row[1:], others, strict=True))]
            yield Text("  ".join(cells), no_wrap=True, overflow="ignore")
    elif verdict.totals and verdict.totals[0].peak_bytes:
        size = wording.peak(verdict.totals[0])
        if verdict.totals[0].peak_may_be_higher:
            yield writer.text(f"the tensors on one card take {size}; the run was cut short", style="dim")
        else:
            yield writer.text(f"the tensors on one card peak at an estimated {size}", style="dim")
