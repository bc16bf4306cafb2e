"""The verdict: what all the checks add up to, for each target."""

from collections.abc import Collection, Mapping, Sequence
from typing import TypeVar

from msgspec import Struct, field
from msgspec.structs import replace

from opcheck.core.releases import series_of
from opcheck.core.report import Target
from opcheck.core.status import BLOCKING, Status
from opcheck.core.trace import NARROWER, Line, Trace
from opcheck.devices import describe
from opcheck.gate.areas import AREAS
from opcheck.gate.causes import Cause, causes_of
from opcheck.gate.checks import Subject, run_checks
from opcheck.gate.failing_tests import FailingTests, failing_tests
from opcheck.gate.findings import Answered, ChecklistItem, Finding, Note, Remark, UncheckedLimit
from opcheck.gate.install import install_plan
from opcheck.gate.values.outcome import Comparison
from opcheck.gate.waivers import Waiver, WaiverIndex
from opcheck.gate.writes import Writes
from opcheck.knowledge.calls import as_run_on
from opcheck.knowledge.installs import InstallPlan
from opcheck.knowledge.switches import Switch, switch_for
from opcheck.knowledge.targets import for_torch, resolver_for
from opcheck.rehearsal.refusals import Refusals

FORMAT = 1
_NO_WEIGHTS = "large tensors had no real values, so branches that depend on values may differ in a real run"
_NOT_RUN = "the source was read and not run, so no operator was checked"
_NOT_USED = "the program put a model on the device and computed nothing there, so only that move was checked"
T = TypeVar("T")


class Totals(Struct, frozen=True, kw_only=True):
    """One target's part of a verdict."""

    checked: int  # distinct (operator, dtype) calls
    unknown: int  # those of them with no answer
    supported: int  # those of them with an answer and no finding
    blocking: int  # findings
    warnings: int
    peak_bytes: int | None  # for one card; None if the trace does not tell


class Verdict(Struct, frozen=True, kw_only=True):
    """What the gate found."""

    trace: Trace  # that of the first target
    targets: tuple[Target, ...]
    findings: tuple[Finding, ...]
    checked: int  # distinct (operator, dtype, target) calls
    unknown: int  # those of them with no answer
    stale: tuple[Waiver, ...]
    errors: tuple[str, ...]  # why the gate could not do its job
    totals: tuple[Totals, ...] = ()  # for each target
    assumptions: tuple[str, ...] = ()
    checklist: tuple[ChecklistItem, ...] = ()
    unchecked_limits: tuple[UncheckedLimit, ...] = ()
    notes: tuple[str, ...] = ()
    writes: Writes = Writes()  # of the run that made the trace, if the gate ran it
    refusals: Refusals = field(default_factory=Refusals)  # of all its runs
    causes: tuple[Cause, ...] = ()
    installs: dict[str, InstallPlan] = {}  # for each Ascend target, by its name
    unlisted_slow: int = 0  # the findings of speed that were not asked for
    comparisons: dict[str, Comparison] = {}  # of each target's values, by its name

    @property
    def blocking(self) -> list[Finding]:
        """Return the findings that block."""
        return [finding for finding in self.findings if finding.blocking]

    @property
    def tests(self) -> FailingTests:
        """Return the tests that would fail on any of the targets, if the program ran pytest."""
        return failing_tests(self.trace, self.findings)

    def narrowed_to(self, name: str) -> "Verdict":
        """Return the part of the verdict that is about one target."""
        at = [target.name for target in self.targets].index(name)
        findings = tuple(finding for finding in self.findings if finding.target == name)
        return replace(
            self,
            targets=self.targets[at : at + 1],
            totals=self.totals[at : at + 1],
            checked=self.totals[at].checked,
            unknown=self.totals[at].unknown,
            findings=findings,
            causes=tuple(causes_of(findings)),
            checklist=tuple(step for step in self.checklist if step.target == name),
            unchecked_limits=tuple(limit for limit in self.unchecked_limits if limit.target == name),
            installs={one: plan for one, plan in self.installs.items() if one == name},
            comparisons={one: found for one, found in self.comparisons.items() if one == name},
        )

    @property
    def exit_code(self) -> int:
        """Return 0 if nothing blocks, 1 if something does, and 2 if the gate could not do its job."""
        return 2 if self.errors else 1 if self.blocking else 0


def check(
    trace: Trace | Mapping[str, Trace],
    targets: Sequence[Target],
    fail_on: Collection[Status] = BLOCKING,
    waivers: Sequence[Waiver] = (),
    memory: int | None = None,
    speed: bool = False,
    comparisons: Mapping[str, Comparison] | None = None,
) -> Verdict:
    """Return the verdict on one trace, or on a trace for each target by its name. `speed` lists what is slow."""
    traces = [trace if isinstance(trace, Trace) else trace[target.name] for target in targets]
    asked, targets = targets, [_in_its_release(own, one) for own, one in zip(traces, targets, strict=True)]
    compared = {one.name: comparisons[was.name] for was, one in zip(asked, targets, strict=True) if comparisons}
    installs = {one.name: plan for own, one in zip(traces, targets, strict=True) if (plan := install_plan(own, one))}
    notes = [note for own, target in zip(traces, targets, strict=True) for note in _on_the_release(own, target)]
    index = WaiverIndex(waivers)
    remarks: list[Remark] = []
    findings: list[Finding] = []
    errors: list[str] = []
    totals, finished = [], []
    for own, target in zip(traces, targets, strict=True):
        resolver = resolver_for(target)
        comparison = compared.get(target.name)
        said = list(run_checks(Subject(own, resolver, as_run_on(resolver, own.calls), memory, comparison)))
        found = [_judged(finding, target, fail_on, index) for finding in _merged(_of_kind(Finding, said))]
        if comparison:
            found = [_with_float32_error(finding, comparison) for finding in found]
            if comparison.status == "not compared" and Status.UNKNOWN in fail_on:
                errors.append(f"the values were not compared on {target.name}, and --fail-on names unknown")
        remarks, findings = [*remarks, *said], [*findings, *found]
        totals.append(_totals(own, found, _of_kind(Answered, said)))
        errors += _errors(own, target, found, _of_kind(Answered, said), memory)
        finished += [] if own.failure else [target]
    notes += [note for own in traces for note in _notes(own)]
    notes += [one.says for one in _of_kind(Note, remarks) if not one.is_assumption and (speed or not one.is_on_speed)]
    listed = [one for one in findings if speed or Status.SLOW in fail_on or one.kind != "speed"]
    relevant = (waiver for waiver in waivers if any(waiver.is_for(target) for target in finished))
    return Verdict(
        trace=traces[0] if traces else trace,  # type: ignore[arg-type]
        targets=tuple(targets),
        findings=tuple(sorted(listed, key=_gravest_first)),
        causes=tuple(causes_of(listed)),
        installs=installs,
        comparisons=compared,
        unlisted_slow=sum(finding.level == "slow" for finding in findings) if len(listed) < len(findings) else 0,
        checked=sum(total.checked for total in totals),
        unknown=sum(total.unknown for total in totals),
        stale=tuple(w for w in relevant if w not in index.used and (traces[0].ran or not w.dtype)),
        errors=tuple(dict.fromkeys(errors)),
        totals=tuple(totals),
        assumptions=tuple(dict.fromkeys(note.says for note in _of_kind(Note, remarks) if note.is_assumption)),
        checklist=_checklist(_of_kind(ChecklistItem, remarks)),
        unchecked_limits=tuple(sorted(set(_of_kind(UncheckedLimit, remarks)))),
        notes=tuple(dict.fromkeys(note for note in notes if not note.startswith(tuple(errors)))),
    )


def _in_its_release(trace: Trace, target: Target) -> Target:
    """Return the target in the release for the program's torch or, for a folder, for the torch to install."""
    plan = None if trace.ran else install_plan(trace, target)
    return for_torch(target, plan.torch if plan else trace.environment.get("torch", ""))


def _on_the_release(trace: Trace, target: Target) -> list[str]:
    """Return a note if the answers are for a release of torch_npu that was not built for the program's torch."""
    torch = trace.environment.get("torch", "")
    release = target.release_number
    if not torch or not describe(target.device).package or not release or series_of(release) == series_of(torch):
        return []
    return [f"the program ran on torch {torch.partition('+')[0]}, and the answers are for torch_npu {release}"]


def _of_kind(kind: type[T], remarks: Sequence[object]) -> list[T]:
    return [remark for remark in remarks if isinstance(remark, kind)]


def _merged(findings: list[Finding]) -> list[Finding]:
    """Return one finding for each thing on each line, with the calls added up."""
    merged: dict[object, Finding] = {}
    for f in findings:
        key = (
            f.kind,
            f.op,
            f.dtype,
            f.phase,
            f.place,
            f.library,
            f.status,
            f.offending,
            "" if f.offending else f.detail,
        )
        merged[key] = _added_up(merged[key], f) if key in merged and f.dtype else f
    return list(merged.values())


def _added_up(earlier: Finding, later: Finding) -> Finding:
    origins = sorted({line for one in (earlier, later) for line in (one.arose, *one.also_arose) if line})
    cost = later.cost
    if cost and earlier.cost:
        cost = replace(cost, calls=cost.calls + earlier.cost.calls, bytes=cost.bytes + earlier.cost.bytes)
    return replace(
        later,
        count=earlier.count + later.count,
        arose=next(iter(origins), None),
        also_arose=tuple(origins[1:]),
        stray=later.stray or earlier.stray,
        instead=later.instead or earlier.instead,
        tests=tuple(sorted({*earlier.tests, *later.tests})),
        cost=cost,
    )


def _judged(finding: Finding, target: Target, fail_on: Collection[Status], waivers: WaiverIndex) -> Finding:
    if switch := _switch_for(finding, target):
        finding = replace(finding, switch=switch.says, fix=switch.fix)
    waiver = waivers.covering(finding, target)
    return replace(finding, blocking=finding.status in fail_on and not waiver, waived=waiver.reason if waiver else None)


def is_of_float64(finding: Finding) -> bool:
    """Return whether float32 in place of float64 would clear a finding."""
    return finding.offending in NARROWER or finding.op == "to.float64"


def _with_float32_error(finding: Finding, comparison: Comparison) -> Finding:
    """A line whose own values were not followed, such as a view's, gets the error of all."""
    if not (errors := comparison.float32_errors) or not is_of_float64(finding):
        return finding
    error = errors.get((finding.file, finding.line), max(errors.values()))
    return replace(finding, float32_error=float(f"{min(error, 1):.2g}"))


def _switch_for(finding: Finding, target: Target) -> Switch | None:
    """A library that is the program itself has its lines in the place of the user's."""
    files = [finding.library.file if finding.library else finding.file, finding.arose.through if finding.arose else ""]
    found = (switch_for(target.device, file, finding.op) for file in files if finding.kind not in ("speed", "values"))
    return next(filter(None, found), None)


def _totals(trace: Trace, findings: list[Finding], answers: list[Answered]) -> Totals:
    levels = [finding.level for finding in findings]
    checked = {(answer.op, answer.dtype) for answer in answers}
    unknown = {(answer.op, answer.dtype) for answer in answers if not answer.is_known}
    found = {(finding.op, finding.dtype) for finding in findings if finding.kind != "speed"}
    return Totals(
        checked=len(checked),
        unknown=len(unknown),
        supported=len(checked - unknown - found),
        blocking=levels.count("error"),
        warnings=levels.count("warning"),
        peak_bytes=trace.peak.bytes if trace.peak else None,
    )


def _errors(
    trace: Trace, target: Target, findings: list[Finding], answers: list[Answered], memory: int | None
) -> list[str]:
    """Return why the gate could not do its job. A run that ends at what blocks it has done its job."""
    blockers = {finding.op for finding in findings if finding.blocking}
    if trace.failure:
        return [_failure_of(trace)] if blockers.isdisjoint(trace.stopped_by) else []
    if memory is not None and trace.peak is None:
        return ["--memory needs a traced run that puts tensors on a device, and this has none"]
    computing = {(answer.op, answer.dtype) for answer in answers if answer.computes}
    known = computing - {(answer.op, answer.dtype) for answer in answers if answer.computes and not answer.is_known}
    if blockers or not trace.ran or (known and 2 * len(known) >= len(computing)):
        return []
    if known:
        answered = f"{len(known):,} of {len(computing):,}"
        return [f"too little was checked: {target.name} has an answer for only {answered} computing calls"]
    if _only_places_a_model(trace) and all(answer.is_known for answer in answers):
        return []
    cause = f"{target.name} has no answer for any" if computing else "there are no"
    return [f"nothing was checked: {cause} computing calls"]


def _failure_of(trace: Trace) -> str:
    return f"{trace.failure}: {trace.message}" if trace.message else trace.failure


def _only_places_a_model(trace: Trace) -> bool:
    """Return whether a program put a model's parameters on the device, and computed nothing there."""
    return bool(trace.peak and trace.peak.held_by.get("parameters")) and all(call.view for call in trace.calls)


def _notes(trace: Trace) -> list[str]:
    stopped = [f"{_failure_of(trace)}; what it would do later was not traced"] if trace.stopped_by else []
    holds = {_NO_WEIGHTS: trace.no_weights, _NOT_RUN: not trace.ran, _NOT_USED: _only_places_a_model(trace)}
    return [*trace.notes, *stopped, *(note for note, is_true in holds.items() if is_true)]


def _checklist(steps: list[ChecklistItem]) -> tuple[ChecklistItem, ...]:
    """Return one step for each thing to do, with all its lines."""
    places: dict[ChecklistItem, set[Line]] = {}
    for step in steps:
        places.setdefault(replace(step, places=()), set()).update(step.places)
    merged = (replace(step, places=tuple(sorted(lines))) for step, lines in places.items())
    return tuple(sorted(merged, key=lambda step: (step.target, not step.is_needed, not step.is_first, step.places)))


def _gravest_first(finding: Finding) -> tuple[object, ...]:
    place = (finding.target, finding.file, finding.cell, finding.line, finding.op, finding.dtype)
    weight = finding.cost.weight if finding.cost else 0
    return (
        not finding.blocking,
        AREAS.index(finding.area),
        -finding.status.severity,
        -weight,
        *place,
        finding.phase == "backward",
    )
