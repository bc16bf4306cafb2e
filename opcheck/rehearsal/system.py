"""Calls into Linux that Python's `os` lacks."""

import ctypes
import functools
import os
from typing import Any


class CannotContain(Exception):
    """One way of rehearsing does not work on this machine. The message says why."""


def refusal(code: int) -> OSError:
    """Return the error that the kernel would give a call."""
    return OSError(code, os.strerror(code))


def mode_of(place: str) -> int:
    """Return the type and rights of what is at a real path, or 0 if nothing is."""
    try:
        return os.lstat(place).st_mode
    except FileNotFoundError:
        return 0


def status_of(thread: int) -> dict[str, str]:
    """Return what /proc says of a thread, such as its `Name` and its process, which is `Tgid`."""
    with open(f"/proc/{thread}/status", errors="backslashreplace") as lines:
        fields = (line.partition(":") for line in lines)
        return {name: value.strip() for name, _, value in fields}


def process_of(thread: int) -> int:
    """Return the id of a thread's process."""
    return int(status_of(thread)["Tgid"])


def call(function: str, *arguments: Any) -> int:
    """Call a function of the C library, and return its result. Raise OSError if it fails."""
    given = (ctypes.c_long(value) if isinstance(value, int) else value for value in arguments)
    if (result := getattr(_c_library(), function)(*given)) == -1:
        raise refusal(ctypes.get_errno())
    return int(result)


@functools.cache
def _c_library() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)
