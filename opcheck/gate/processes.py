"""Finds and ends every process beneath the command. On Linux that includes those that have left their session."""

import contextlib
import ctypes
import os
import sys

import psutil

_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """Have a process whose parent ends become a child of this one, so that it can still be found."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1)


def on_this_machine() -> set[int]:
    """Return the ids of all processes."""
    return set(psutil.pids())


def descendants(among: set[int] | None = None) -> list[int]:
    """Return the processes beneath this one that are still running. Only those in `among` are read, if it is given."""
    children: dict[int, list[int]] = {}
    for process in sorted(on_this_machine() if among is None else among):
        with contextlib.suppress(psutil.Error):
            if (found := psutil.Process(process)).status() != psutil.STATUS_ZOMBIE:
                children.setdefault(found.ppid(), []).append(process)
    beneath = list(children.get(os.getpid(), ()))
    for process in beneath:
        beneath += children.get(process, ())
    return beneath


def has_torch(process: int) -> bool:
    """Return whether a process has loaded torch. A Mac does not tell."""
    with contextlib.suppress(psutil.Error):
        return psutil.LINUX and any(
            "libtorch_python" in mapping.path for mapping in psutil.Process(process).memory_maps()
        )
    return False


def parent_of(process: int) -> int:
    """Return the id of a process's parent, or 0 if that cannot be read."""
    with contextlib.suppress(psutil.Error):
        return psutil.Process(process).ppid()
    return 0


def command_of(process: int) -> list[str]:
    """Return a process's command line, or nothing if that cannot be read."""
    with contextlib.suppress(psutil.Error):
        return [os.fsencode(word).decode(errors="backslashreplace") for word in psutil.Process(process).cmdline()]
    return []


def kill_descendants() -> set[int]:
    """Kill the processes beneath this one until none is left, and return them."""
    killed: set[int] = set()
    while fresh := set(descendants()) - killed:
        for process in fresh:
            with contextlib.suppress(psutil.Error):
                psutil.Process(process).kill()
        killed |= fresh
    for process in killed:
        with contextlib.suppress(ChildProcessError):
            os.waitpid(process, 0)
    return killed
