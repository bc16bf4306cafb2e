"""The verdict: what all the checks add up to, for each target."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from msgspec import Struct, field
from msgspec.structs import replace

from opcheck.core.report import Target
from opcheck.core.status import BLOCKING, Status
from opcheck.core.text import plural, some_of
from opcheck.core.trace import Line, Trace
from opcheck.gate.areas import AREAS
from opcheck.gate.causes import Cause, causes_of
from opcheck.gate.coverage.summary import CoverageSummary, summary_of
from opcheck.gate.failing_tests import FailingTests, failing_tests
from opcheck.gate.findings import ChecklistItem, Finding, Note, Remark, UncheckedLimit
from opcheck.gate.target_check import (
    Policy,
    TargetResult,
    Totals,
    check_target,
    failure_in_words,
    of_kind,
    only_places_a_model,
)
from opcheck.gate.values.outcome import Comparison
from opcheck.gate.waivers import Waiver, WaiverIndex
from opcheck.gate.writes import Writes
from opcheck.knowledge.installs import InstallPlan
from opcheck.rehearsal.refusals import Refusals

FORMAT = 1
_NO_WEIGHTS = "large tensors had no real values, so branches that depend on values may differ in a real run"
_ONE_RANK = (
    "one process played rank 0 of {ranks:,}, so this does not show the code or the memory of other ranks, such as other"
    " pipeline stages, or ranks that disagree"
)
_MAX_LOOPS = 6  # that a note names
_NOT_RUN = "the source was read and not run, so no operator was checked"
_NOT_USED = "the program put a model on the device and computed nothing there, so only that move was checked"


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
    def coverage(self) -> CoverageSummary | None:
        """Return how much of the program ran, if the trace tells."""
        return summary_of(self.trace.coverage) if self.trace.coverage else None

    @property
    def tests(self) -> FailingTests:
        """Return the tests that would fail on any of the targets, if the program ran pytest."""
        return failing_tests(self.trace, self.findings)

    def narrowed_to(self, name: str) -> "Verdict":
        """Return the part of the verdict that is about one target."""
        position = [target.name for target in self.targets].index(name)
        totals = self.totals[position]
        findings = tuple(finding for finding in self.findings if finding.target == name)
        return replace(
            self,
            targets=(self.targets[position],),
            totals=(totals,),
            checked=totals.checked,
            unknown=totals.unknown,
            findings=findings,
            errors=self.errors if totals.is_incomplete else (),
            causes=tuple(causes_of(findings)),
            checklist=tuple(step for step in self.checklist if step.target == name),
            unchecked_limits=tuple(limit for limit in self.unchecked_limits if limit.target == name),
            installs={installed: plan for installed, plan in self.installs.items() if installed == name},
            comparisons={compared: found for compared, found in self.comparisons.items() if compared == name},
        )

    @property
    def exit_code(self) -> int:
        """Return 0 if nothing blocks, 1 if something does, and 2 if the gate could not do its job."""
        if self.errors:
            return 2
        if self.blocking:
            return 1
        return 0


def check(
    trace: Trace | Mapping[str, Trace],
    targets: Sequence[Target],
    fail_on: Collection[Status] = BLOCKING,
    waivers: Sequence[Waiver] = (),
    memory: int | None = None,
    speed: bool = False,
    comparisons: Mapping[str, Comparison] | None = None,
    fail_under: float | None = None,
) -> Verdict:
    """Return the verdict on one trace, or on a trace for each target by its name. `speed` lists what is slow."""
    policy = Policy(fail_on, WaiverIndex(waivers), memory, fail_under)
    results = []
    for target in targets:
        target_trace = trace if isinstance(trace, Trace) else trace[target.name]
        comparison = comparisons[target.name] if comparisons else None
        results.append(check_target(target_trace, target, policy, comparison))
    all_findings = [finding for result in results for finding in result.findings]
    findings = all_findings
    if not speed and Status.SLOW not in fail_on:
        findings = [finding for finding in all_findings if finding.kind != "speed"]
    remarks = [remark for result in results for remark in result.remarks]
    errors = _distinct(error for result in results for error in result.errors)
    return Verdict(
        trace=results[0].trace if results else trace,  # type: ignore[arg-type]
        targets=tuple(result.target for result in results),
        findings=tuple(sorted(findings, key=_gravest_first)),
        causes=tuple(causes_of(findings)),
        installs=_installs(results),
        comparisons=_comparisons(results),
        unlisted_slow=_count_slow(all_findings) if len(findings) < len(all_findings) else 0,
        checked=sum(result.totals.checked for result in results),
        unknown=sum(result.totals.unknown for result in results),
        stale=_stale_waivers(waivers, policy.waivers, results),
        errors=errors,
        totals=tuple(result.totals for result in results),
        assumptions=_assumptions(remarks),
        checklist=_checklist(of_kind(ChecklistItem, remarks)),
        unchecked_limits=tuple(sorted(set(of_kind(UncheckedLimit, remarks)))),
        notes=_notes(results, of_kind(Note, remarks), errors, speed),
    )


def _distinct(sentences: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, sentences)))


def _installs(results: list[TargetResult]) -> dict[str, InstallPlan]:
    return {result.target.name: result.install for result in results if result.install}


def _comparisons(results: list[TargetResult]) -> dict[str, Comparison]:
    return {result.target.name: result.comparison for result in results if result.comparison}


def _count_slow(findings: list[Finding]) -> int:
    return sum(finding.level == "slow" for finding in findings)


def _assumptions(remarks: list[Remark]) -> tuple[str, ...]:
    return _distinct(note.says for note in of_kind(Note, remarks) if note.is_assumption)


def _stale_waivers(waivers: Sequence[Waiver], index: WaiverIndex, results: list[TargetResult]) -> tuple[Waiver, ...]:
    """Return the waivers that match nothing. A run that failed, or a scan, may just not have reached their calls."""
    finished = [result.target for result in results if not result.trace.failure]
    stale = []
    for waiver in waivers:
        if waiver in index.used or not any(map(waiver.is_for, finished)):
            continue
        if results[0].trace.ran or not waiver.dtype:
            stale.append(waiver)
    return tuple(stale)


def _notes(results: list[TargetResult], of_checks: list[Note], errors: Sequence[str], speed: bool) -> tuple[str, ...]:
    notes = [result.note_on_the_release for result in results]
    for result in results:
        notes += _notes_on_the_run(result.trace, errors)
    for note in of_checks:
        if not note.is_assumption and (speed or not note.is_on_speed):
            notes.append(note.says)
    return _distinct(notes)


def _notes_on_the_run(trace: Trace, errors: Sequence[str]) -> Iterator[str]:
    """Yield what limits a trace. What an error says already is left out."""
    yield from (note for note in trace.notes if note not in errors)
    if trace.stopped_by and failure_in_words(trace) not in errors:
        yield f"{failure_in_words(trace)}; what it would do later was not traced"
    if trace.cut_loops:
        loops = some_of(map(str, trace.cut_loops), _MAX_LOOPS)
        yield f"--steps has cut {plural(len(trace.cut_loops), 'loop')}, at {loops}"
    if trace.ranks:
        yield _ONE_RANK.format(ranks=trace.ranks)
    if trace.no_weights:
        yield _NO_WEIGHTS
    if not trace.ran:
        yield _NOT_RUN
    if only_places_a_model(trace):
        yield _NOT_USED


def _checklist(steps: list[ChecklistItem]) -> tuple[ChecklistItem, ...]:
    """Return one step for each thing to do, with all its lines."""
    places: dict[ChecklistItem, set[Line]] = {}
    for step in steps:
        places.setdefault(replace(step, places=()), set()).update(step.places)
    merged = (replace(step, places=tuple(sorted(lines))) for step, lines in places.items())
    return tuple(sorted(merged, key=lambda step: (step.target, not step.is_needed, not step.is_first, step.places)))


def _gravest_first(finding: Finding) -> tuple[object, ...]:
    return (
        not finding.blocking,
        not finding.reached,
        AREAS.index(finding.area),
        -finding.status.severity,
        -finding.weight,
        finding.target,
        finding.file,
        finding.cell,
        finding.line,
        finding.op,
        finding.dtype,
        finding.phase == "backward",
    )
