"""Proves a patch: gates the patched code for the target and for cuda, and compares both runs with the original's."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from opcheck.core.errors import OpcheckError
from opcheck.core.facts import Place
from opcheck.core.report import Target
from opcheck.core.text import plural
from opcheck.core.trace import Trace
from opcheck.fix.patch import Hunk, Patch
from opcheck.fix.rewrites import Safety, all_rewrites
from opcheck.gate.findings import Finding
from opcheck.gate.inputs import RunOptions, baseline_job, traces_of
from opcheck.gate.launch import Launcher
from opcheck.gate.program import Program
from opcheck.gate.target_check import failure_in_words
from opcheck.gate.values.baseline import Baseline
from opcheck.gate.verdict import Verdict, check
from opcheck.gate.watch import INTERRUPTED
from opcheck.knowledge.targets import load_targets

MOST_TRIALS = 24  # of one command; each runs the job twice


class Trial(NamedTuple):
    """A patch, and what the gate says of it."""

    patch: Patch
    verdict: Verdict
    traces: Sequence[Trace]  # the target's and cuda's


class Fault(NamedTuple):
    """Something that the patched code does and the code before it did not."""

    says: str
    place: Place | None = None  # the key of its line
    is_grave: bool = True  # if not, it is only a warning


class Prover(contextlib.ExitStack):
    """A context that holds the original's run, which each patch is compared with."""

    def __init__(
        self,
        program: Program,
        target: Target,
        options: RunOptions,
        watched: Sequence[Path],
    ) -> None:
        super().__init__()
        self._program = program
        self._targets = [target, *load_targets(["cuda"]).targets]
        self._options = options
        self._trials = 0
        self._launcher = self.enter_context(Launcher(program, watched=watched))
        self.files_read = self._launcher.files_read
        self.refusals = self._launcher.refusals
        self._baseline = Baseline(self._launcher, baseline_job(options))

    def first_trial(self, patch_for: Callable[[Sequence[str]], Patch]) -> Trial:
        """Return the trial of the code as it is. `patch_for` is given the user's files that it loads."""
        on_cuda = self._baseline.trace
        if on_cuda.failure:
            failure = failure_in_words(on_cuda)
            lines = [f"no patch can be proved, since even as CUDA would run it, {failure}", *self.refusals.in_words()]
            raise OpcheckError("\n  ".join(lines))
        (trace,) = self._traces(self._launcher, self._targets[:1])
        comparisons = [self._baseline.compare(run) for run in (trace, on_cuda)]
        names = [target.name for target in self._targets]
        verdict = check(
            {name: replace(run, coverage=None) for name, run in zip(names, (trace, on_cuda), strict=True)},
            self._targets,
            speed=True,
            comparisons=dict(zip(names, comparisons, strict=True)),
        )
        return Trial(patch_for([*trace.user_files, *on_cuda.user_files]), verdict, (trace, on_cuda))

    def proved(self, last: Trial, changes: list[Hunk]) -> tuple[Trial, list[tuple[Hunk, str]]]:
        """Return the trial of as many of these changes as do no harm, and the others, each with its fault."""
        dropped: list[tuple[Hunk, str]] = []
        trial = self._trial(last, changes)
        excused = set()
        while fault := next((found for found in _faults(last, trial, changes) if found not in excused), None):
            culprits, better = self._culprits(last, changes, fault, trial)
            if culprits:
                dropped += [(change, fault.says) for change in culprits]
                changes = [change for change in changes if change not in culprits]
                trial = better
            elif fault.is_grave:
                return last, [*dropped, *((change, fault.says) for change in changes)]
            else:
                excused.add(fault)
        return trial, dropped

    def _culprits(self, last: Trial, changes: list[Hunk], fault: Fault, trial: Trial) -> tuple[list[Hunk], Trial]:
        """Return the fewest changes that could be found without which a fault is gone, and the trial without them."""

        def without(suspects: list[Hunk]) -> Trial | None:
            if self._trials >= MOST_TRIALS:
                return None
            rest = [change for change in changes if change not in suspects]
            other = self._trial(last, rest)
            return None if fault in _faults(last, other, rest) else other

        for suspects in _suspects(last, changes, fault):
            if better := without(suspects):
                while len(suspects) > 1 and not all(map(_is_for_speed, suspects)):  # those are not worth more runs
                    halves = suspects[: len(suspects) // 2], suspects[len(suspects) // 2 :]
                    found = next(((half, other) for half in halves if (other := without(half))), None)
                    if not found:
                        break
                    suspects, better = found
                return suspects, better
        return [], trial

    def _trial(self, last: Trial, changes: Sequence[Hunk]) -> Trial:
        if not changes:
            return last
        patch = last.patch.with_changes(changes)
        self._trials = self._trials + 1
        print(f"note: the job runs with {plural(len(patch.made), 'change')}, in a rehearsal", file=sys.stderr)
        with Launcher(self._program, patched=patch.changed) as launcher:
            traces = self._traces(launcher, self._targets)
            by_name = {target.name: trace for target, trace in zip(self._targets, traces, strict=True)}
            comparisons = {name: self._baseline.compare(trace, patch.lines_since()) for name, trace in by_name.items()}
        self.refusals.add(launcher.refusals)
        return Trial(patch, check(by_name, self._targets, speed=True, comparisons=comparisons), traces)

    def _traces(self, launcher: Launcher, targets: Sequence[Target]) -> list[Trace]:
        traces = list(traces_of(launcher.trace, targets, self._options).values())
        if any(trace.failure == INTERRUPTED for trace in traces):
            raise KeyboardInterrupt
        return traces


def _faults(last: Trial, trial: Trial, changes: Sequence[Hunk]) -> Iterator[Fault]:
    """Yield what is wrong with a trial that was not wrong with the last one, the gravest first."""
    yield from _new_findings(last, trial, changes)
    for target, before, after in zip(trial.verdict.targets, last.traces, trial.traces, strict=True):
        if after.failure and not before.failure:
            yield Fault(f"the job then fails on {target.name}")
    if any(map(_is_for_speed, changes)):
        for comparison in trial.verdict.comparisons.values():
            if comparison.reason:
                yield Fault(f"its numbers could not be compared: {comparison.reason}")


def _new_findings(last: Trial, trial: Trial, changes: Sequence[Hunk]) -> Iterator[Fault]:
    lines = trial.patch.lines_since(last.patch)
    edited = {lines.of_old((change.file, change.line)) for change in changes}
    known = {_what(finding) for finding in last.verdict.blocking}
    marked = {lines.of_old((old.file, old.line)) for old in last.verdict.findings if old.kind != "speed"}
    stopped = {target.name for target, trace in zip(last.verdict.targets, last.traces, strict=True) if trace.failure}
    for finding in trial.verdict.findings:
        place = lines.of_new((finding.file, finding.line))
        was_hidden = finding.target in stopped and place not in edited
        if finding.blocking and _what(finding) not in known and not was_hidden:
            verb = "moves the numbers at" if finding.kind == "values" else "adds a finding:"
            yield Fault(f"it {verb} {finding.name}, on {finding.target}", place)
        elif finding.level == "warning" and place in edited - marked:
            yield Fault(f"it adds a warning: {finding.name}, on {finding.target}", place, is_grave=False)


def _is_for_speed(change: Hunk) -> bool:
    return all_rewrites()[change.rewrite].safety is Safety.FOR_SPEED


def _what(finding: Finding) -> tuple[str, ...]:
    """A change may move a finding to another line, and one of values to another call."""
    return finding.target, finding.kind, *((finding.op, finding.offending) if finding.kind != "values" else ())


def _suspects(last: Trial, changes: list[Hunk], fault: Fault) -> Iterator[list[Hunk]]:
    """Yield the groups of changes that may have caused a fault, the likeliest first."""
    rewrites = all_rewrites()
    lines = last.patch.with_changes(changes).lines_since(last.patch)
    there = [change for change in changes if lines.of_old((change.file, change.line)) == fault.place]
    unsafe = [change for change in changes if rewrites[change.rewrite].safety is not Safety.SAFE]
    tests = [change for change in changes if change.edit.is_a_test]
    if not fault.is_grave:  # the port needs its other changes more than it needs to be free of a warning
        groups = [[change for change in there if change in unsafe or change in tests]]
    else:
        by_rewrite = [[change for change in changes if change.rewrite == name] for name in rewrites]
        groups = [[change for change in there if change in unsafe], unsafe, tests, there, *by_rewrite]
        if all(map(_is_for_speed, changes)):
            groups = [*sorted(by_rewrite, key=lambda group: not any(change in there for change in group)), changes]
    yield from map(list, dict.fromkeys(map(tuple, filter(None, groups))))
