"""Rehearses a job with tracing on in every Python process beneath it, and gives its trace and its writes."""

import contextlib
import dataclasses
import json
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from opcheck.core.job import EXIT_CODE_SUFFIX, STARTED_AT_VARIABLE, Job, traced_environment
from opcheck.core.trace import Trace
from opcheck.gate import processes, writes
from opcheck.gate.failures import Ending
from opcheck.gate.program import Program
from opcheck.gate.records import Record, assemble, in_order
from opcheck.gate.scan import device_comparisons
from opcheck.gate.watch import INTERRUPTED, watch
from opcheck.gate.writes import Doubts, Writes
from opcheck.rehearsal.changes import PathChange
from opcheck.rehearsal.run import Rehearsal

_MADE_UP = ("made up", "stubbed", "guessed")


class _FinishedRun(NamedTuple):
    """One rehearsal of a job that has ended."""

    trace: Trace
    said: frozenset[str]  # the kinds of fact that its processes recorded
    changes: list[PathChange]
    doubts: Doubts
    rehearsal: Rehearsal


class Launcher(contextlib.ExitStack):
    """A context in which a program is run, once or several times. Each run starts from the same files."""

    def __init__(self, program: Program, keeps_writes: bool = False, watched: Sequence[Path] = ()) -> None:
        """The files in `watched` that the program reads come to be in `files_read`."""
        super().__init__()
        self._program, self._keeps_writes, self._watched = program, keeps_writes, list(map(str, watched))
        self._runs: list[_FinishedRun] = []
        self.files_read: set[Path] = set()

    def trace(self, job: Job) -> Trace:
        """Return the program's trace. Its own output goes to standard error, so that it never mixes into a result."""
        no_weights = job.no_weights or self._program.is_model
        job = dataclasses.replace(job, own=self._program.own, parent=os.getpid(), no_weights=no_weights)
        run, notes = self._contained_run(job), []
        if "told of" in run.said and job.porting == "assumed" and run.trace.porting != "assumed":
            # It was told that CUDA is there before it showed that it knows the target, so its guards were bypassed.
            run.rehearsal.close()
            run = self._contained_run(dataclasses.replace(job, porting="native", profile=run.trace.profile))
            notes.append("the program asked for CUDA before it named the target, so it ran twice")
        if self._runs or not self._keeps_writes:
            run.rehearsal.close()
        self._runs.append(run)
        uses = in_order([*run.trace.uses, *device_comparisons(run.trace)])
        return replace(run.trace, notes=(*run.trace.notes, *notes), uses=uses)

    def settle_writes(self) -> Writes:
        """Return what the program wrote. If writes are kept, those of the first trace's run become real now."""
        first = self._runs[0]
        if self._keeps_writes:
            return writes.let_through(first.changes, first.doubts, first.rehearsal.started_at)
        return writes.discarded([change for run in self._runs for change in run.changes])

    def _contained_run(self, job: Job) -> _FinishedRun:
        """Run under mounts. If the job fails at something that only mounts refuse, run it without them."""
        run = self._run(job, may_mount=True)
        if run.trace.failure not in ("", INTERRUPTED) and "refused by mounts" in run.said and run.rehearsal.is_mounted:
            run.rehearsal.close()
            print("note: the rehearsal's mounts refused a write, so the job starts again without them", file=sys.stderr)
            return self._run(job, may_mount=False)
        return run

    def _run(self, job: Job, may_mount: bool) -> _FinishedRun:
        program, rehearsal = self._program, self.enter_context(Rehearsal(may_mount))
        (settings := rehearsal.folder / "job.json").write_text(job.to_json())
        environment = traced_environment(os.environ, str(settings))
        environment[STARTED_AT_VARIABLE] = f"{program.name}:0" if program.is_model else ""
        environment.pop("PYTEST_CURRENT_TEST", None)  # a test that runs the gate is not one of the job's
        processes.adopt_orphans()
        older = processes.on_this_machine()
        main = rehearsal.start(program.command, environment, program.own, self._watched)
        ending = watch(main, rehearsal.wait, rehearsal.folder, older)
        self.files_read |= set(map(Path, rehearsal.files_read()))
        files = sorted((int(path.name), path) for path in rehearsal.folder.iterdir() if path.name.isdecimal())
        records = {process: list(_records(path)) for process, path in files}
        if not records and not ending.failure and not ending.untraced:
            ending = ending._replace(failure=f"`{program.name}` started no Python process to trace")
        said = frozenset(kind for own in records.values() for record in own for kind in record)
        trace = assemble(records, job, program.name, ending)
        return _FinishedRun(trace, said, rehearsal.finish(), _doubts(job, records, said, ending), rehearsal)


def _doubts(job: Job, records: Mapping[int, list[Record]], said: frozenset[str], ending: Ending) -> Doubts:
    """A process that raised an error or was killed may have stopped in the middle of a file."""
    released = {record["released"] for own in records.values() for record in own if "released" in record}
    unended = {process for process, own in records.items() if not any("ended" in record for record in own)}
    return Doubts(
        made_up=job.no_weights or not said.isdisjoint(_MADE_UP),
        cut_short=ending.was_killed or "raised" in said or bool(ending.left_running or unended - released),
        saved_from_an_emulated_card="saved from an emulated card" in said,
    )


def _records(path: Path) -> Iterator[Record]:
    with path.open("rb") as lines:
        yield from (json.loads(line) for line in lines if line.endswith(b"\n"))  # a kill can cut the last short
    with contextlib.suppress(FileNotFoundError):
        yield from ({"exit code": code} for code in path.with_suffix(EXIT_CODE_SUFFIX).read_bytes())
