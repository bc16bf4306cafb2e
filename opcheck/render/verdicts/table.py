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
_FEWEST_CAUSES = 4  # before the rest is cut to the bone
_STYLES = {"error": "bold red", "warning": "yellow", "slow": "cyan", "note": "bold", "waived": "dim"}


class _Room(NamedTuple):
    """How much is shown."""

    findings: int  # beneath one cause
    items: int  # of the checklist, of the notes and of any other list
    lines: int  # of one paragraph
    has_reasons: bool
    has_extras: bool  # links, what is optional, and each target's versions


_VERBOSE = _Room(_ALL, _ALL, _ALL, True, True)
_ROOMS = (_Room(4, 8, 8, True, True), _Room(3, 5, 5, True, False), _Room(1, 2, 3, False, False))
_SMALLEST = _Room(0, 1, 3, False, False)


class _Writer(NamedTuple):
    verdict: Verdict
    view: View
    room: _Room

    def text(self, words: str, indent: int = 0, style: str = "") -> Text:
        return paragraph(words, self.view.width, indent, style=style, max_lines=self.room.lines)

    def some(self, items: Sequence[str], noun: str, indent: int = 0, style: str = "") -> Iterator[Text]:
        """Yield the items of a list that there is room for."""
        kept = items if len(items) <= self.room.items + 1 and self.room is not _SMALLEST else items[: self.room.items]
        yield from (self.text(item, indent, style) for item in kept)
        if more := len(items) - len(kept):
            yield self.text(f"and {plural(more, f'more {noun}')}; --verbose shows all", indent, "dim")


def render(verdict: Verdict, view: View) -> Group:
    """Return the causes, the checklist, what to install, the notes and the outcome."""
    slow = [cause for cause in verdict.causes if cause.level == "slow"]
    urgent = [cause for cause in verdict.causes if cause.level != "slow"]
    room, count = _fitting(verdict, view, urgent)
    slow_room, slow_count = (_VERBOSE, _ALL) if view.is_verbose else (_ROOMS[0], _MOST_SLOW)
    writer, whole = _Writer(verdict, view, room), _Writer(verdict, view, _VERBOSE)
    unknown = [finding for finding in verdict.findings if finding.level == "note" and view.shows_all]
    waived = [finding for finding in verdict.findings if finding.level == "waived" and view.is_verbose]
    return Group(
        *_causes(writer, urgent, count),
        *_causes(_Writer(verdict, view, slow_room), slow, slow_count),
        *_without_a_cause(whole, "waived", waived),
        *_without_a_cause(whole, "unknown", unknown),
        *_the_rest(writer),
    )


def _fitting(verdict: Verdict, view: View, causes: list[Cause]) -> tuple[_Room, int]:
    """Return the most room, and the most causes, that one screen holds."""
    if view.is_verbose:
        return _VERBOSE, len(causes)
    counts = range(min(len(causes), SCREEN // 3), 0, -1)
    choices = [(room, len(causes)) for room in _ROOMS if len(causes) <= SCREEN]
    choices += [(_ROOMS[-1], count) for count in counts if count >= _FEWEST_CAUSES]
    choices += [(_SMALLEST, count) for count in counts or [0]]
    for room, count in choices:
        writer = _Writer(verdict, view._replace(shows_all=False), room)
        parts = [*_causes(writer, causes, count), *_the_rest(writer)]
        if sum(part.plain.count("\n") + 1 for part in parts) <= SCREEN:
            return room, count
    return choices[-1]


def _causes(writer: _Writer, causes: list[Cause], count: int) -> Iterator[Text]:
    for cause in causes[:count]:
        yield from _cause(writer, cause)
        yield from [BLANK] if writer.room.has_reasons or cause is causes[-1] else ()
    if rest := causes[count:]:
        blocking = sum(cause.blocking for cause in rest)
        of_them = f", {blocking:,} of them blocking" if blocking else ""
        yield from (writer.text(f"and {plural(len(rest), 'more cause')}{of_them}; --verbose shows all"), BLANK)


def _cause(writer: _Writer, cause: Cause) -> Iterator[Text]:
    room, first = writer.room, cause.findings[0]
    yield writer.text(f"{cause.level}: {cause.says}", style=_STYLES[cause.level])
    yield writer.text(cause_words.where(cause, _ALL if room is _VERBOSE else 3 if room.has_reasons else 1), 2, "cyan")
    reason = cause_words.why(cause) if room.has_reasons else ""
    lists_findings = room is _VERBOSE or cause_words.lies_elsewhere(cause)
    lines = [
        "" if lists_findings else reason,
        cause.fix and f"fix: {cause.fix}",
        first.gain if room.has_reasons else "",
    ]
    yield from (writer.text(line, 2) for line in lines if line)
    findings = cause_words.shared(cause.findings) if lists_findings and room.findings else []
    yield writer.text(cause_words.counted(cause, room.has_reasons) + (":" if findings else ""), 2, "dim")
    for finding, targets in findings[: room.findings]:
        is_on_all = set(targets) == cause_words.targets_of(cause)
        yield from _finding(writer, finding, () if is_on_all else targets, cause)
    if room.has_reasons and len(findings) > room.findings:
        yield writer.text(f"and more, in {some_of(dict.fromkeys(f.op for f, _ in findings[room.findings :]), 3)}", 4)
    if room is not _VERBOSE and lists_findings and reason and len(findings) == 1:
        yield writer.text(reason, 6)
    if room is not _VERBOSE and room.has_extras and len({finding.source for finding in cause.findings}) == 1:
        yield from (writer.text(link, 2, "dim") for link in filter(None, [first.source]))


def _finding(writer: _Writer, finding: Finding, targets: Iterable[str], cause: Cause | None = None) -> Iterator[Text]:
    scope = f" on {', '.join(targets)}" if targets else ""
    if writer.room is not _VERBOSE:
        phase = " (backward)" if finding.phase == "backward" else ""
        yield writer.text(f"{finding.name}: {finding.status}{scope}, at {finding.place}{phase}", 4)
        return
    calls = f" ({how_often})" if (how_often := cause_words.how_often(finding)) else ""
    yield writer.text(f"{finding.name}: {finding.status}{scope}, at {finding.place}{calls}", 4)
    said = (
        (f"fix: {cause.fix}", finding.gain, *([finding.detail] if finding.detail in cause.says else []))
        if cause
        else ()
    )
    lines = [f"through {finding.library}"] if finding.library else []
    lines += [
        line for line in (*cause_words.advice(finding), finding.waived, finding.source) if line and line not in said
    ]
    yield from (writer.text(line, 6, "dim") for line in lines)


def _without_a_cause(writer: _Writer, title: str, findings: list[Finding]) -> Iterator[Text]:
    if findings:
        yield writer.text(f"{title}:", style=_STYLES[findings[0].level])
        for finding, targets in cause_words.shared(findings):
            yield from _finding(writer, finding, targets)
        yield BLANK


def _the_rest(writer: _Writer) -> Iterator[Text]:
    verdict, view, room = writer
    for heading, tests in wording.tests(verdict):
        yield writer.text(heading, style="bold")
        yield from writer.some(tests, "test", 2)
    yield from (writer.text(line, style="bold") for line in wording.values(verdict))
    yield from _checklist(writer)
    yield from _installs(writer)
    notes = wording.notes(verdict, view.shows_all)
    yield from (writer._replace(room=_VERBOSE) if view.shows_all else writer).some(
        [f"note: {n}" for n in notes], "note"
    )
    yield from (writer.text(f"note: {note}") for note in wording.hints(verdict, view.shows_all))
    yield from writer.some([f"error: {error}" for error in verdict.errors], "error", style="bold red")
    for target in verdict.targets if room is _VERBOSE or (room.has_extras and len(verdict.targets) == 1) else ():
        yield writer.text(f"{target.name} ({target.how_known}): {words.environment(target)}", style="dim")
    yield from _totals(writer)
    yield writer.text(wording.coverage(verdict))
    yield paragraph(wording.outcome(verdict), view.width, style="bold red" if verdict.exit_code else "bold")


def _checklist(writer: _Writer) -> Iterator[Text]:
    verdict, _, room = writer
    yield from writer.some([f"assumed: {assumption}" for assumption in verdict.assumptions], "assumption", style="bold")
    if steps := wording.checklist(verdict):
        yield writer.text("checklist:", style="bold")
        limit = _ALL if room is _VERBOSE else cause_words.MAX_PLACES if room.has_reasons else 1
        items = {step: wording.step_in_words(step, targets, verdict, limit) for step, targets in steps.items()}
        yield from writer.some([f"[ ] {text}" for step, text in items.items() if step.is_needed], "step", 2)
        if room.has_extras and (others := [f"- {text}" for step, text in items.items() if not step.is_needed]):
            yield writer.text("Or, in place of transfer_to_npu, change these lines:", 2, "dim")
            yield from writer.some(others, "change", 4, "dim")


def _installs(writer: _Writer) -> Iterator[Text]:
    room = writer.room
    for plan, targets in list(wording.installs(writer.verdict).items())[: room.items]:
        yield writer.text(f"install: {wording.versions(plan, targets, writer.verdict)}", style="bold")
        packages = [one for one in plan.packages if room is _VERBOSE or not one.is_optional][: room.items + 1]
        commands = dict.fromkeys(filter(None, (*plan.commands, *(one.command for one in packages))))
        yield from (Text(f"  {printable(one)}", no_wrap=True, overflow="ignore") for one in commands)
        for package in packages:
            yield writer.text(wording.package_in_words(package), 2)
            yield from [writer.text(package.url, 4, "dim")] if room.has_extras else ()
        yield from writer.some(wording.install_notes(plan, room is _VERBOSE), "note", 2, "dim")


def _totals(writer: _Writer) -> Iterator[Text]:
    verdict = writer.verdict
    if rows := wording.totals(verdict):
        rows = [wording.TOTALS, *([printable(cell) for cell in row] for row in rows)]
        first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
        for row in rows:
            cells = [row[0].ljust(first), *(cell.rjust(size) for cell, size in zip(row[1:], others, strict=True))]
            yield Text("  ".join(cells), no_wrap=True, overflow="ignore")
    elif verdict.totals and verdict.totals[0].peak_bytes:
        size = wording.peak(verdict.totals[0].peak_bytes)
        yield writer.text(f"the tensors on one card peak at an estimated {size}", style="dim")
