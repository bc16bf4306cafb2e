"""Ends a job that waits for processes which it has not started, such as those of another host."""

import contextlib
import os
import threading
from collections.abc import Iterator
from pathlib import Path

from opcheck.core.text import plural
from opcheck.tracer.run import Run

_PATIENCE = 6  # seconds in which a launcher on this machine would have started them


@contextlib.contextmanager
def waiting_for_peers(run: Run, needed: int, kind: str, ranks: int) -> Iterator[None]:
    """Return a context that cannot end unless the job has `needed` processes, this one among them.

    `kind` says what they are, and `ranks` is the size of the whole job.
    """
    has_ended = threading.Event()

    def watch() -> None:
        seconds = 0
        while not has_ended.wait(1):
            found = _count_possible_peers(run.folder)
            seconds = seconds + 1 if found < needed else 0
            if seconds >= _PATIENCE:
                waits = f"the job waits for {plural(needed - found, f'more {kind}')}, which it has not started here"
                run.halt(f"{waits}; pass --ranks {ranks}, and one process plays them all", is_a_failure=True)

    if needed > 1 and run.folder:
        threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        has_ended.set()


def _count_possible_peers(folder: str) -> int:
    """Return how many of the job's Python processes are alive. Those that have started this one do not count."""
    ancestors = set(_ancestors_of(os.getpid()))
    traced = (int(name) for name in os.listdir(folder) if name.isdecimal())
    return sum(process not in ancestors and _parent_of(process) is not None for process in traced)


def _ancestors_of(process: int) -> Iterator[int]:
    while parent := _parent_of(process):
        yield parent
        process = parent


def _parent_of(process: int) -> int | None:
    with contextlib.suppress(OSError):
        state, parent, *_ = Path(f"/proc/{process}/stat").read_bytes().rpartition(b")")[2].split()
        return None if state == b"Z" else int(parent)
    return None
