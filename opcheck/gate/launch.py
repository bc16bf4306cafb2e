"""Runs a job with tracing on in every Python process beneath it, and returns its trace."""

import dataclasses
import json
import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from opcheck.core.children import exit_description, kill_with_descendants
from opcheck.core.errors import OpcheckError
from opcheck.core.job import STARTED_AT_VARIABLE, STOP_FILE, Job, traced_environment
from opcheck.core.trace import Trace
from opcheck.gate import processes
from opcheck.gate.failures import Ending, short_command
from opcheck.gate.program import Program
from opcheck.gate.records import Record, assemble, in_order
from opcheck.gate.scan import device_comparisons

INTERRUPTED = "the program was interrupted"
_STANDARD_ERROR = 2
_LOOK_EVERY = 0.2  # seconds; loading torch takes longer than this, so no process that uses it is missed
_GRACE = 2  # seconds for the helpers of a job to end by themselves


def trace_program(program: Program, job: Job) -> Trace:
    """Return a program's trace. Its own output goes to standard error, so that it never mixes into a result."""
    job = dataclasses.replace(job, own=program.own, parent=os.getpid(), no_weights=job.no_weights or program.is_model)
    trace, was_misled = _run(program, job)
    if was_misled and job.porting == "assumed" and trace.porting != "assumed":
        # It was told that CUDA is there before it showed that it knows the target, so its guards were bypassed.
        trace, _ = _run(program, dataclasses.replace(job, porting="native", profile=trace.profile))
        trace = replace(
            trace, notes=(*trace.notes, "the program asked for CUDA before it named the target, so it ran twice")
        )
    return replace(trace, uses=in_order([*trace.uses, *device_comparisons(trace)]))


def _run(program: Program, job: Job) -> tuple[Trace, bool]:
    with tempfile.TemporaryDirectory(prefix="opcheck-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        (folder / "job.json").write_text(job.to_json())
        environment = traced_environment(os.environ, str(folder / "job.json"))
        environment[STARTED_AT_VARIABLE] = f"{program.name}:0" if program.is_model else ""
        environment.pop("PYTEST_CURRENT_TEST", None)  # a test that runs the gate is not one of the job's
        processes.adopt_orphans()
        older = processes.on_this_machine()
        try:
            main = subprocess.Popen(program.command, env=environment, stdout=_STANDARD_ERROR, start_new_session=True)
        except OSError as error:
            raise OpcheckError(f"cannot run {program.command[0]}: {error.strerror}") from None
        ending = _watch(main, folder, older)
        files = sorted((int(path.name), path) for path in folder.iterdir() if path.name.isdecimal())
        records = {process: list(_records(path)) for process, path in files}
    if not records and not ending.failure and not ending.untraced:
        ending = ending._replace(failure=f"`{short_command(program.command)}` started no Python process to trace")
    was_misled = any("told of" in record for own in records.values() for record in own)
    return assemble(records, job, program.name, ending), was_misled


def _watch(main: "subprocess.Popen[bytes]", folder: Path, older: set[int]) -> Ending:
    """Wait for a job, and return how it ended. None of its processes is left behind.

    Each look takes a core from the job, so it does not read the `older` processes, which were there before the job.
    """
    untraced: dict[int, str] = {}
    failure = ""
    try:
        waiter = threading.Thread(target=main.wait, daemon=True)  # with a timeout, `wait` would wake many times
        waiter.start()
        while not (folder / STOP_FILE).exists() and _is_running(waiter):
            present = processes.on_this_machine()
            older &= present  # an id can be used again
            for process in processes.descendants(present - older):
                if process not in untraced and not _is_traced(process, folder) and processes.has_torch(process):
                    untraced[process] = short_command(processes.command_of(process))
        if main.returncode is not None:
            failure = f"the program {exit_description(main.returncode)}" if main.returncode else ""
            deadline = time.monotonic() + _GRACE * (not failure)
            while processes.descendants() and time.monotonic() < deadline:
                time.sleep(_LOOK_EVERY / 10)
    except KeyboardInterrupt:
        failure = INTERRUPTED
    finally:
        left_running = processes.kill_descendants()
        kill_with_descendants(main)
    commands = (command for process, command in untraced.items() if not (folder / str(process)).exists())
    return Ending(failure, main.pid, tuple(dict.fromkeys(commands)), frozenset(left_running))


def _is_running(waiter: threading.Thread) -> bool:
    waiter.join(_LOOK_EVERY)
    return waiter.is_alive()


def _is_traced(process: int, folder: Path) -> bool:
    """Return whether a process is traced. A fork of a traced process is, even before it has records."""
    while process and not (folder / str(process)).exists():
        parent = processes.parent_of(process)
        if processes.command_of(process) not in ([], processes.command_of(parent)):
            return False
        process = parent
    return True


def _records(path: Path) -> Iterator[Record]:
    with path.open("rb") as lines:
        yield from (json.loads(line) for line in lines if line.endswith(b"\n"))  # a kill can cut the last short
