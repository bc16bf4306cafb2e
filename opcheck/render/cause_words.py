"""The wording of causes and findings, which every format of the gate's verdict shares."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from opcheck.core.sizes import size_in_words
from opcheck.core.text import plural, some_of
from opcheck.core.trace import Line
from opcheck.gate.causes import Cause
from opcheck.gate.findings import Finding

MAX_PLACES = 3  # that are named for one thing
_AREAS = {"optional": "optional parts", "examples": "examples and tools"}
_WORDS = {"error": "blocking", "slow": "slow"}


class SharedFinding(NamedTuple):
    """A finding, with all the targets that have it in the same words."""

    finding: Finding
    targets: list[str]


def shared(findings: Iterable[Finding]) -> list[SharedFinding]:
    """Return the findings with those that differ only in their target as one."""
    groups: dict[object, SharedFinding] = {}
    for finding in findings:
        key = (
            finding.place,
            finding.library,
            finding.name,
            finding.kind,
            finding.phase,
            finding.status,
            finding.level,
            finding.fix,
            finding.waived,
            finding.detail[:40],
        )
        groups.setdefault(key, SharedFinding(finding, [])).targets.append(finding.target)
    return list(groups.values())


def where(cause: Cause, limit: int = MAX_PLACES) -> str:
    """Return the lines to change, and the library's lines that those lead to."""
    libraries = (finding.library for finding in cause.findings if finding.library and not lies_elsewhere(cause))
    libraries = (line for line in libraries if not line.file.startswith("torch/"))  # nobody changes those
    inner = [*filter(None, (line.through for line in cause.places)), *map(str, libraries)]
    through = f", through {some_of(dict.fromkeys(inner), max(limit - 2, 1))}" if inner else ""
    return f"at {some_of(dict.fromkeys(map(str, cause.places)), limit)}{through}"


def lies_elsewhere(cause: Cause) -> bool:
    """Return whether a cause's own words and lines leave its findings untold."""
    first = cause.findings[0]
    return bool(first.switch or (first.arose and first.instead))


def why(cause: Cause) -> str:
    """Return the reason that a cause's findings share, unless its title has it."""
    details = {finding.detail for finding in cause.findings if finding.target == cause.findings[0].target}
    if len(details) > 1 or (detail := details.pop()) in cause.says:
        return ""
    return detail


def counted(cause: Cause, with_areas: bool = True) -> str:
    """Return how many findings a cause has, on which targets, and how those are known."""
    levels = Counter(finding.level for finding in cause.findings)
    counts = " and ".join(
        f"{count:,} {_WORDS[level]}" if level in _WORDS else plural(count, level) for level, count in levels.items()
    )
    areas = Counter(finding.area for finding in cause.findings)
    if set(areas) != {"core"} and (with_areas or "core" not in areas):
        parts = (f"{count:,} in {_AREAS.get(area, area)}" for area, count in areas.items())
        counts += f" ({', '.join(parts)})" if len(areas) > 1 else f" in {_AREAS.get(area := next(iter(areas)), area)}"
    if costs := [
        finding.cost for finding in cause.findings if finding.cost and finding.target == cause.findings[0].target
    ]:
        calls = sum(cost.calls for cost in costs)
        size = sum(cost.bytes for cost in costs)
        counts += f", with {plural(calls, 'call')} and {size_in_words(size)} in a step,"
    known: dict[str, dict[str, None]] = {}
    for finding in cause.findings:
        known.setdefault(f"{finding.evidence}, {finding.origin}", {})[finding.target] = None
    return f"{counts} on " + "; ".join(f"{', '.join(sorted(names))} ({how})" for how, names in known.items())


def targets_of(cause: Cause) -> set[str]:
    """Return the names of the targets that have any of a cause's findings."""
    return {finding.target for finding in cause.findings}


def cause_sentence(cause: Cause) -> str:
    """Return a whole cause on one line, for formats that place it themselves."""
    parts = [f"{cause.says}, {where(cause)}", why(cause), cause.fix and f"fix: {cause.fix}", counted(cause)]
    return "; ".join(filter(None, (*parts, cause.findings[0].gain)))


def lead_of(cause: Cause | None) -> str:
    """Return the words that go before a finding's own, where those do not tell its cause."""
    if cause and lies_elsewhere(cause):
        return f"cause: {cause_sentence(cause)}. "
    return ""


def in_order_of_causes(causes: Sequence[Cause], findings: Iterable[Finding]) -> list[tuple[Finding, Cause | None]]:
    """Return each finding with its cause. Those that have none come last."""
    pairs: list[tuple[Finding, Cause | None]] = [(finding, cause) for cause in causes for finding in cause.findings]
    return pairs + [(finding, None) for finding in findings if finding.level in ("waived", "note")]


def line_in_file(place: Line) -> int:
    """Return the line to annotate. A line of a notebook's cell is no line of its file, so that gives the first."""
    return 1 if place.cell else max(place.line, 1)


def how_often(finding: Finding) -> str:
    """Return the pass and the number of calls of an operator, and the test that reached it."""
    calls = [finding.phase, plural(finding.count, "call")] if finding.dtype and finding.reached else []
    tests = finding.tests or filter(None, [finding.test])
    return ", ".join([*calls, *filter(None, [(named := some_of(tests, 1)) and f"in {named}"])])


def advice(finding: Finding) -> list[str]:
    """Return why a finding was made, and what to do about it."""
    works = f"works in {', '.join(finding.works_in)}" if finding.works_in else ""
    return list(filter(None, (finding.detail, works, finding.fix and f"fix: {finding.fix}", finding.gain)))


def origin_in_words(finding: Finding) -> str:
    """Return the words that name the line where the dtype at fault comes from, if that is known."""
    if not finding.arose:
        return ""
    through = f", through {finding.arose.through}" if finding.arose.through else ""
    return f"{finding.stray} comes from {finding.arose}{through}"


def sentence(finding: Finding) -> str:
    """Return a whole finding on one line, for formats that place it themselves."""
    title = f"{finding.name}: {finding.status} on {finding.target} ({finding.evidence}, {finding.origin})"
    if calls := how_often(finding):
        title += f", {calls}"
    parts = [title]
    if not finding.reached:
        parts.append("in code that did not run")
    if finding.cell:
        parts.append(f"in cell {finding.cell}, line {finding.line}")
    parts += [*advice(finding), origin_in_words(finding)]
    if finding.library:
        parts.append(f"called through {finding.library}")
    if finding.waived is not None:
        parts.append(f"waived: {finding.waived}")
    if finding.source:
        parts.append(f"source: {finding.source}")
    return "; ".join(filter(None, parts))
