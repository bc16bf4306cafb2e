"""Causes: each is the one thing to change that clears a group of findings."""

from collections.abc import Hashable, Iterable

from msgspec import Struct

from opcheck.core.status import Status
from opcheck.core.text import some_of
from opcheck.core.trace import Line
from opcheck.gate.areas import AREAS
from opcheck.gate.findings import LEVELS, Finding, Level

_WHENCE = {
    "autocast": "autocast",
    "default": "the default dtype",
    "array": "a NumPy array",
    "argument": "a cast or a `dtype` argument",
}
_SAFE_ERROR = 1e-3  # of float32 in place of float64
_REAL = {"complex128": "float64", "complex64": "float32"}


class Cause(Struct, frozen=True, kw_only=True):
    says: str
    fix: str
    places: tuple[Line, ...]  # to change, the most urgent first
    findings: tuple[Finding, ...]  # the gravest first

    @property
    def file(self) -> str:
        """Return the file of the first line to change."""
        return self.places[0].file

    @property
    def line(self) -> int:
        """Return the first line to change."""
        return self.places[0].line

    @property
    def level(self) -> Level:
        """Return the level of its gravest finding."""
        return self.findings[0].level

    @property
    def blocking(self) -> bool:
        """Return whether any of its findings blocks."""
        return self.level == "error"


def causes_of(findings: Iterable[Finding]) -> list[Cause]:
    """Return the causes, most urgent first. A waived finding and a plain unknown have none, and any other has one."""
    listed = [finding for finding in findings if finding.level not in ("waived", "note")]
    firsts = _first_birthplaces(listed)
    groups: dict[Hashable, list[Finding]] = {}
    for finding in sorted(listed, key=_urgency_of_finding):
        groups.setdefault(_key(finding, firsts), []).append(finding)
    return sorted(map(_cause, groups.values()), key=_urgency_of_cause)


def _birthplaces(finding: Finding) -> list[Line]:
    """Return the lines at which another dtype would clear a finding."""
    return [finding.arose, *finding.also_arose] if finding.arose and finding.instead and not finding.switch else []


def _first_birthplaces(findings: list[Finding]) -> dict[Line, Line]:
    """Return one line to stand for all those whose tensors meet, since they must change together."""
    groups: dict[Line, set[Line]] = {}
    for lines in {tuple(_birthplaces(finding)) for finding in findings}:
        merged = {one for line in lines for one in groups.get(line, {line})}
        groups.update(dict.fromkeys(merged, merged))
    return {line: min(group) for line, group in groups.items()}


def _key(f: Finding, firsts: dict[Line, Line]) -> Hashable:
    if f.switch:
        return f.switch
    if lines := _birthplaces(f):
        return firsts[lines[0]], _REAL.get(f.instead, f.instead)
    if f.kind in ("device", "values"):  # each such line is a mistake of its own
        return f.kind, f.op, f.fix, f.place if f.library is None or f.library.file.startswith("torch/") else f.library
    if f.kind == "package":
        return f.op, f.fix, f.place if f.is_a_pin else None
    return (
        (f.kind, f.detail, f.fix)
        if f.kind in ("limit", "api") or f.is_a_pattern
        else (f.kind, f.op, f.offending, f.status, f.fix)
    )


def _cause(findings: list[Finding]) -> Cause:
    first = findings[0]
    if _birthplaces(first):
        places = sorted({line for finding in findings for line in _birthplaces(finding)}, key=_own_first)
        says, fix = _about_a_dtype(findings, places)
    else:
        places, says, fix = [finding.place for finding in findings], first.switch or _about(findings), first.fix
    if fix and first.dtype and all(finding.status is Status.UNKNOWN for finding in findings):
        fix = f"It may work, so test it on a card. If it is refused, {fix[0].lower()}{fix[1:]}"
    if errors := [finding.float32_error for finding in findings if finding.float32_error is not None]:
        fix = f"{fix} {_on_float32(max(errors))}".lstrip()
    return Cause(says=says, fix=fix, places=tuple(dict.fromkeys(places)), findings=tuple(findings))


def _on_float32(error: float) -> str:
    measured = f"With float32 on the card, this run's results move by {error:.2g} of their size"
    return f"{measured}." if error < _SAFE_ERROR else f"{measured}, so better do this step on the host."


def _own_first(line: Line) -> tuple[bool, Line]:
    return bool(line.through), line


def _about_a_dtype(findings: list[Finding], places: list[Line]) -> tuple[str, str]:
    own = [line for line in places if not line.through]
    makers = {line.made_by for line in own or places}
    there = "there" if own else "in that library"
    maker = makers.pop() if len(makers) == 1 else ""
    first = findings[0].stray
    real = _REAL.get(first, first)
    dtype = real if maker == "default" or any(finding.stray != first for finding in findings) else first
    instead = _REAL.get(findings[0].instead, findings[0].instead) if dtype == real else findings[0].instead
    fixes = {
        "autocast": "Turn autocast off there." if instead == "float32" else f"Pass `torch.{instead}` to autocast.",
        "default": f"Make `torch.{instead}` the default dtype.",
        "argument": f"Use {instead} {there}.",
    }
    fix = fixes.get(maker, f"Cast it {there}, with `.to(torch.{instead})`.")
    return f"{dtype} comes from {_WHENCE[maker]}" if maker else f"{dtype} enters the program", fix


def _about(findings: list[Finding]) -> str:
    first = findings[0]
    if first.kind in ("memory", "limit") or first.is_a_pin or first.is_a_pattern:
        names = dict.fromkeys(finding.op for finding in findings if not (first.is_a_pin or first.is_a_pattern))
        return f"{some_of(names, 3)}: {first.detail}" if names else first.detail
    if first.kind == "values":
        return f"the values begin to differ at `{first.name}`"
    if first.kind in ("speed", "device"):
        return f"{first.name}: {first.detail}"
    return f"{some_of(dict.fromkeys(finding.name for finding in findings), 2)}: {first.status}"


def _urgency_of_finding(f: Finding) -> tuple[object, ...]:
    return LEVELS.index(f.level), AREAS.index(f.area), -f.status.severity, -(f.cost.weight if f.cost else 0), f.place


def _urgency_of_cause(cause: Cause) -> tuple[object, ...]:
    """Of causes that are equally grave, the one that clears the most comes first."""
    first = cause.findings[0]
    peers = [f for f in cause.findings if (f.level, f.area) == (first.level, first.area)]
    weight = sum(finding.cost.weight if finding.cost else 1 for finding in peers)
    is_a_doubt = first.status is Status.UNKNOWN
    return LEVELS.index(first.level), AREAS.index(first.area), is_a_doubt, -weight, cause.places[0], cause.says
