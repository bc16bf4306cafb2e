"""Joins the traces of several runs of one project, such as its training and its evaluation, into one."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from msgspec.structs import replace

from opcheck.core.errors import OpcheckError
from opcheck.core.job import Porting
from opcheck.core.trace import Breach, Call, Coverage, NamedOperator, Trace, Use
from opcheck.gate.records import in_order, merged_calls

T = TypeVar("T")
Tested = TypeVar("Tested", Call, Use, Breach)
Unreached = TypeVar("Unreached", Use, NamedOperator)
_PORTINGS: tuple[Porting, ...] = ("native", "transferred", "assumed")  # the last that any run has counts


def joined(traces: Sequence[Trace]) -> Trace:
    """Return one trace that has all that these have. Code counts as run if any of them has run it."""
    if len(traces) == 1:
        return traces[0]
    if len(profiles := _distinct(trace.profile for trace in traces if trace.profile)) > 1:
        raise OpcheckError(f"these traces saw {' and '.join(profiles)}; make them all with one --target")
    tests = tuple(sorted({test for trace in traces for test in trace.tests}))
    ported = max(traces, key=lambda trace: _PORTINGS.index(trace.porting))
    failed = [trace for trace in traces if trace.failure]
    is_explained = all(trace.stopped_by for trace in failed)
    peaks = [trace.peak for trace in traces if trace.peak]
    return replace(
        ported,
        program=", ".join(_distinct(trace.program for trace in traces)),
        device=next((trace.device for trace in traces if trace.device), ""),
        emulated=any(trace.emulated for trace in traces),
        builds=_distinct(build for trace in traces for build in trace.builds),
        no_weights=any(trace.no_weights for trace in traces),
        is_model=all(trace.is_model for trace in traces),
        is_cut_short=any(trace.is_cut_short for trace in traces),
        failure="; ".join(f"in the run of {trace.program}, {trace.failure}" for trace in failed),
        stopped_by=_distinct(cause for trace in failed for cause in trace.stopped_by if is_explained),
        notes=_distinct([*(note for trace in traces for note in trace.notes), *_notes_on_joining(traces, ported)]),
        peak=max(peaks, key=lambda peak: peak.bytes, default=None),
        steps=sum(trace.steps or 0 for trace in traces) or ported.steps,
        cut_loops=_distinct(loop for trace in traces for loop in trace.cut_loops),
        tests=tests,
        failed_tests=_distinct(test for trace in traces for test in trace.failed_tests),
        pins=_distinct(pin for trace in traces for pin in trace.pins),
        frameworks={name: version for trace in traces for name, version in trace.frameworks.items()},
        coverage=_joined_coverage([trace.coverage for trace in traces if trace.coverage]),
        uses=in_order(_renumbered(use, trace, tests) for trace in traces for use in trace.uses),
        breaches=_distinct(_renumbered(breach, trace, tests) for trace in traces for breach in trace.breaches),
        calls=merged_calls(_renumbered(call, trace, tests) for trace in traces for call in trace.calls),
    )


def _distinct(items: Iterable[T]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(items))


def _renumbered(item: Tested, trace: Trace, tests: tuple[str, ...]) -> Tested:
    """Return a call, a use or a breach with the positions that its tests have in the joined list."""
    return replace(item, tests=tuple(map(tests.index, trace.tests_at(item.tests))))


def _notes_on_joining(traces: Sequence[Trace], chosen: Trace) -> Iterable[str]:
    torch = chosen.environment.get("torch", "")
    for trace in traces:
        if trace.environment.get("torch", "") != torch:
            yield f"the run of {trace.program} had another torch, and the answers are for {torch}"
        if trace.coverage is None and any(other.coverage for other in traces):
            yield f"the trace of {trace.program} has no coverage, so the functions that it ran are not counted"


def _joined_coverage(coverages: list[Coverage]) -> Coverage | None:
    if not coverages:
        return None
    files = {file for coverage in coverages for file in coverage.files}
    functions = {function.user: function for coverage in coverages for function in coverage.functions}
    functions |= {function.user: function for coverage in coverages for function in coverage.functions if function.ran}
    return Coverage(
        files=tuple(sorted(files)),
        other_files=tuple(sorted({file for coverage in coverages for file in coverage.other_files} - files)),
        functions=tuple(functions[line] for line in sorted(functions)),
        uses=_unreached_by_all([(coverage.files, coverage.uses) for coverage in coverages]),
        operators=_unreached_by_all([(coverage.files, coverage.operators) for coverage in coverages]),
    )


def _unreached_by_all(runs: list[tuple[tuple[str, ...], tuple[Unreached, ...]]]) -> tuple[Unreached, ...]:
    """Each run comes as its files, and what it has not reached in them."""
    remaining = _distinct(item for _, unreached in runs for item in unreached)
    for files, unreached in runs:
        loaded = set(files)
        lines = {item.user for item in unreached}
        remaining = tuple(item for item in remaining if item.user.file not in loaded or item.user in lines)
    return remaining
