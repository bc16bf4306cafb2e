"""Findings, and the verdict that they add up to."""

from collections.abc import Collection, Iterable, Sequence
from typing import Literal

from msgspec import Struct

from opcheck.core.dtypes import COMMON
from opcheck.core.report import Target
from opcheck.core.status import BLOCKING, Status
from opcheck.core.trace import Call, Line, Trace
from opcheck.gate.waivers import Waiver
from opcheck.knowledge.answers import fix_for, works_in
from opcheck.knowledge.calls import CallAnswer, answers_for
from opcheck.knowledge.resolver import Resolver
from opcheck.knowledge.rulings import Question
from opcheck.knowledge.targets import resolver_for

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
    kind: Literal["operator", "limit"] = "operator"
    fix: str = ""
    rule: str = ""
    doubted: bool = False  # it is unknown, and something speaks against it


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
        resolver, computing = resolver_for(target), []
        for call in _as_run_on(resolver, trace.calls):
            answers = answers_for(resolver, call)
            known = answers[0].ruling.status is not Status.UNKNOWN
            key = (call.op, call.dtype, target.name)
            answered[key] = answered.get(key, True) and known
            computing += [] if call.view else [known]
            for found in (found for found in answers if found.ruling.status is not Status.SUPPORTED):
                dtypes = (call.dtype, found.question.dtype)
                matching = [w for w in waivers if w.covers(call.op, dtypes, target, call.user.file)]
                used.update(matching)
                place = (key, call.phase, call.user, call.library, found.ruling.status, found.question.dtype)
                earlier = findings[place].count if place in findings else 0
                findings[place] = _finding(call, resolver, found, fail_on, matching, earlier)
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


def _as_run_on(resolver: Resolver, calls: Iterable[Call]) -> list[Call]:
    """Where a cast to float64 gives float32, that cast is the finding, and what follows runs in float32."""
    casts = (resolver.ruling(Question("to.float64", dtype)) for dtype in COMMON)
    if all(cast.status is not Status.DOWNCAST for cast in casts):
        return list(calls)
    return [
        call.narrowed() if call.widened else call for call in calls if (call.op, call.gradient) != ("to.float64", True)
    ]


def _finding(
    call: Call, resolver: Resolver, found: CallAnswer, fail_on: Collection[Status], waivers: list[Waiver], earlier: int
) -> Finding:
    target, ruling, question = resolver.target, found.ruling, found.question
    working = [dtype for dtype in works_in(resolver, question) if dtype != call.dtype] if found.of_dtype else []
    return Finding(
        op=call.op,
        dtype=call.dtype,
        target=target.name,
        status=ruling.status,
        evidence=resolver.evidence(ruling),
        origin=target.origin,
        blocking=ruling.status in fail_on and not waivers,
        file=call.user.file,
        line=call.user.line,
        phase=call.phase,
        count=earlier + call.count,
        offending=question.dtype,
        detail=ruling.detail,
        source=resolver.link(ruling),
        works_in=tuple(working),
        library=call.library,
        arose=call.origins.get(question.dtype) if found.of_dtype else None,
        waived=waivers[0].reason if waivers else None,
        kind="limit" if found.limit else "operator",
        fix=fix_for(resolver, question, ruling),
        rule=ruling.rule,
        doubted=ruling.doubted,
    )


def _gravest_first(finding: Finding) -> tuple[object, ...]:
    place = (finding.target, finding.file, finding.line, finding.op, finding.dtype, finding.phase == "backward")
    return not finding.blocking, -finding.status.severity, *place
