"""Finds and ends every process beneath the command. On Linux that includes those that have left their session."""

import contextlib
import ctypes
import os
import signal
import sys
from pathlib import Path

_PROC = Path("/proc")
_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """Have a process whose parent ends become a child of this one, so that it can still be found."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1)


def on_this_machine() -> set[int]:
    """Return the ids of all processes."""
    return set(map(int, filter(str.isdecimal, os.listdir(_PROC)))) if sys.platform == "linux" else set()


def descendants(among: set[int] | None = None) -> list[int]:
    """Return the processes beneath this one that are still running. Only those in `among` are read, if it is given."""
    children: dict[int, list[int]] = {}
    for process in sorted(on_this_machine() if among is None else among):
        with contextlib.suppress(OSError, ValueError):
            state, parent = (_PROC / str(process) / "stat").read_bytes().rpartition(b")")[2].split()[:2]
            if state != b"Z":
                children.setdefault(int(parent), []).append(process)
    found = list(children.get(os.getpid(), ()))
    for process in found:
        found += children.get(process, ())
    return found


def has_torch(process: int) -> bool:
    """Return whether a process has loaded torch."""
    with contextlib.suppress(OSError):
        return b"libtorch_python" in (_PROC / str(process) / "maps").read_bytes()
    return False


def parent_of(process: int) -> int:
    """Return the id of a process's parent, or 0 if that cannot be read."""
    with contextlib.suppress(OSError, ValueError, IndexError):
        return int((_PROC / str(process) / "stat").read_bytes().rpartition(b")")[2].split()[1])
    return 0


def command_of(process: int) -> list[str]:
    """Return a process's command line, or nothing if that cannot be read."""
    with contextlib.suppress(OSError):
        return (_PROC / str(process) / "cmdline").read_bytes().decode(errors="backslashreplace").split("\0")[:-1]
    return []


def kill_descendants() -> set[int]:
    """Kill the processes beneath this one until none is left, and return them."""
    killed: set[int] = set()
    while fresh := set(descendants()) - killed:
        for process in fresh:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(process, signal.SIGKILL)
        killed |= fresh
    for process in killed:
        with contextlib.suppress(ChildProcessError):
            os.waitpid(process, 0)
    return killed
