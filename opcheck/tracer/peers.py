"""Ends a job that waits for processes which it has not started, such as those of another host."""

import contextlib
import os
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from opcheck.core.text import plural
from opcheck.tracer.run import Run

_PATIENCE = 6  # seconds in which no process has started, and none has worked
_BUSY_TICKS = 10  # hundredths of a second on the CPU, in one second


class _ProcessState(NamedTuple):
    parent: int
    ticks: int


@contextlib.contextmanager
def waiting_for_peers(run: Run, needed: int, kind: str, ranks: int) -> Iterator[None]:
    """Return a context that cannot end unless the job has `needed` processes, this one among them.

    `kind` says what they are, and `ranks` is the size of the whole job.
    """
    has_ended = threading.Event()

    def watch() -> None:
        idle_seconds = 0
        before = _possible_peers(run.folder)
        while not has_ended.wait(1):
            peers = _possible_peers(run.folder)
            is_idle = peers.keys() == before.keys() and sum(peers.values()) - sum(before.values()) < _BUSY_TICKS
            idle_seconds = idle_seconds + 1 if is_idle and len(peers) < needed else 0
            before = peers
            if idle_seconds >= _PATIENCE:
                waits = f"the job waits for {plural(needed - len(peers), f'more {kind}')}, which it has not started"
                run.halt(f"{waits}; pass --ranks {ranks}, and one process plays the first of them", is_a_failure=True)

    if needed > 1 and run.folder and not run.job.may_reach_servers:
        threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        has_ended.set()


def _possible_peers(folder: str) -> dict[int, int]:
    """Return the job's live Python processes, each with its time on the CPU. Those above this one do not count."""
    ancestors = set(_ancestors_of(os.getpid()))
    traced = {int(name) for name in os.listdir(folder) if name.isdecimal()} - ancestors
    states = {process: _state_of(process) for process in traced}
    return {process: state.ticks for process, state in states.items() if state}


def _ancestors_of(process: int) -> Iterator[int]:
    while (state := _state_of(process)) and state.parent:
        process = state.parent
        yield process


def _state_of(process: int) -> _ProcessState | None:
    """Return what Linux says of a process, or None if it has ended."""
    with contextlib.suppress(OSError):
        fields = Path(f"/proc/{process}/stat").read_bytes().rpartition(b")")[2].split()
        if fields[0] != b"Z":
            return _ProcessState(parent=int(fields[1]), ticks=int(fields[11]) + int(fields[12]))
    return None
