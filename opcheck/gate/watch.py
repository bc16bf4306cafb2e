"""Waits for a job, looks for processes that escape tracing, and leaves none of them behind."""

import threading
import time
from collections.abc import Callable
from pathlib import Path

from opcheck.core.children import exit_description
from opcheck.core.commands import without_arguments
from opcheck.core.job import STOP_FILE
from opcheck.gate import processes
from opcheck.gate.failures import Ending

INTERRUPTED = "the program was interrupted"
_LOOK_EVERY = 0.2  # seconds; loading torch takes longer than this, so no process that uses it is missed
_MOST_SET_UP = 300  # seconds that a job has before --max-seconds begins to count
_GRACE = 2  # seconds for the helpers of a job to end by themselves


def watch(
    main: int, wait: Callable[[], int | None], folder: Path, older: set[int], max_seconds: float | None
) -> Ending:
    """Return how a job ended. `wait()` gives the exit code of its first process, and `folder` holds its records.

    Each look takes a core from the job, so it does not read the `older` processes, which were there before the job.
    """
    untraced: dict[int, str] = {}
    codes: list[int | None] = []
    failure = ""
    was_killed = True
    started = time.monotonic()
    waiter = threading.Thread(target=lambda: codes.append(wait()), daemon=True)
    try:
        waiter.start()
        while not (folder / STOP_FILE).exists() and _is_running(waiter):
            if max_seconds and time.monotonic() > started + max_seconds + _MOST_SET_UP:
                failure = f"the program was stopped, since it had not begun its work after {_MOST_SET_UP} s"
                break
            present = processes.on_this_machine()
            older &= present  # an id can be used again
            for process in processes.descendants(present - older):
                if process not in untraced and not _is_traced(process, folder) and processes.has_torch(process):
                    untraced[process] = without_arguments(processes.command_of(process))
        if codes:
            failure = f"the program {exit_description(codes[0])}" if codes[0] else ""
            was_killed = (codes[0] or 0) < 0
            deadline = time.monotonic() + _GRACE
            while processes.descendants() and time.monotonic() < deadline:
                time.sleep(_LOOK_EVERY / 10)
    except KeyboardInterrupt:
        failure = INTERRUPTED
    finally:
        left_running = processes.kill_descendants()
    waiter.join()
    commands = (command for process, command in untraced.items() if not (folder / str(process)).exists())
    return Ending(failure, main, tuple(dict.fromkeys(commands)), frozenset(left_running), was_killed)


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
