"""Findings, and the verdict that they add up to."""

from collections.abc import Collection, Iterable, Sequence
from typing import Literal

from msgspec import Struct

from opcheck.core.dtypes import COMMON
from opcheck.core.report import Target
from opcheck.core.status import BLOCKING, Status
from opcheck.core.trace import Call, Line, Trace
from opcheck.gate.lookup import Answer, answer, gradient_of
from opcheck.gate.waivers import Waiver

FORMAT = 1


class Finding(Struct, frozen=True, kw_only=True):
    """One line's calls of an operator that a target does not simply support."""

    op: str
    dtype: str
    target: str
    status: Status
    evidence: Literal["measured", "documented"]
    origin: Literal["probed", "bundled"]
    blocking: bool
    file: str
    line: int
    phase: Literal["forward", "backward"]
    count: int
    offending: str  # the dtype at fault, which need not be the main input's
    detail: str
    source: str
    works_in: tuple[str, ...]
    library: Line | None
    arose: Line | None  # where the offending dtype first arose, if it is a stray one
    waived: str | None  # the waiver's reason


class Verdict(Struct, frozen=True, kw_only=True):
    """What the gate found."""

    trace: Trace
    targets: tuple[Target, ...]
    findings: tuple[Finding, ...]
    checked: int  # distinct (operator, dtype, target) calls
    unknown: int  # those of them with no answer
    stale: tuple[Waiver, ...]
    errors: tuple[str, ...]  # why the gate could not do its job

    @property
    def blocking(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.blocking]

    @property
    def exit_code(self) -> int:
        return 2 if self.errors else 1 if self.blocking else 0


def check(
    trace: Trace, targets: Sequence[Target], fail_on: Collection[Status] = BLOCKING, waivers: Sequence[Waiver] = ()
) -> Verdict:
    findings: dict[object, Finding] = {}
    answered: dict[tuple[str, str, str], bool] = {}
    errors = [trace.failure] if trace.failure else []
    used: set[Waiver] = set()
    for target in targets:
        computing = []
        for call in _as_run_on(target, trace.calls):
            found = answer(target, call)
            known = found.cell.status is not Status.UNKNOWN
            key = (call.op, call.dtype, target.name)
            answered[key] = answered.get(key, True) and known
            computing += [] if call.view else [known]
            if found.cell.status is Status.SUPPORTED:
                continue
            matching = [w for w in waivers if w.covers(call.op, (call.dtype, found.dtype), target, call.user.file)]
            used.update(matching)
            place = (key, call.phase, call.user, call.library, found.cell.status, found.dtype)
            earlier = findings[place].count if place in findings else 0
            findings[place] = _finding(call, target, found, fail_on, matching, earlier)
        if not any(computing) and not trace.failure:
            cause = f"{target.name} has no answer for any" if computing else "there are no"
            errors.append(f"nothing was checked: {cause} computing calls")
    in_play = [w for w in waivers if not trace.failure and any(w.is_for(target) for target in targets)]
    return Verdict(
        trace=trace,
        targets=tuple(targets),
        findings=tuple(sorted(findings.values(), key=_gravest_first)),
        checked=len(answered),
        unknown=sum(not known for known in answered.values()),
        stale=tuple(waiver for waiver in in_play if waiver not in used),
        errors=tuple(dict.fromkeys(errors)),
    )


def _as_run_on(target: Target, calls: Iterable[Call]) -> list[Call]:
    """Where a cast to float64 gives float32, that cast is the finding, and what follows runs in float32."""
    narrows = any(cell.status is Status.DOWNCAST for cell in target.ops.get("to.float64", {}).values())
    if not narrows:
        return list(calls)
    return [
        call.narrowed() if call.widened else call for call in calls if (call.op, call.gradient) != ("to.float64", True)
    ]


def _finding(
    call: Call, target: Target, found: Answer, fail_on: Collection[Status], waivers: list[Waiver], earlier: int
) -> Finding:
    cells = {dtype: target.stored(found.row, dtype) for dtype in COMMON}
    if call.gradient:
        cells = {dtype: gradient_of(target, cell) for dtype, cell in cells.items()}
    ruled_out = (call.dtype, found.dtype, call.op.removeprefix("to."))
    works_in = [d for d, cell in cells.items() if cell.status is Status.SUPPORTED and d not in ruled_out]
    return Finding(
        op=call.op,
        dtype=call.dtype,
        target=target.name,
        status=found.cell.status,
        evidence=target.evidence,
        origin=target.origin,
        blocking=found.cell.status in fail_on and not waivers,
        file=call.user.file,
        line=call.user.line,
        phase=call.phase,
        count=earlier + call.count,
        offending=found.dtype,
        detail=found.cell.detail,
        source=target.source_of(found.row, found.cell),
        works_in=tuple(works_in) if found.of_dtype else (),
        library=call.library,
        arose=call.origins.get(found.dtype) if found.of_dtype else None,
        waived=waivers[0].reason if waivers else None,
    )


def _gravest_first(finding: Finding) -> tuple[object, ...]:
    place = (finding.target, finding.file, finding.line, finding.op, finding.dtype, finding.phase == "backward")
    return not finding.blocking, -finding.status.severity, *place
