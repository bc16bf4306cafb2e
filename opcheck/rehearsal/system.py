"""Calls into Linux that Python's `os` lacks."""

import ctypes
import functools
import os
from typing import Any


class CannotContain(Exception):
    """One way of rehearsing does not work on this machine. The message says why."""


def call(function: str, *arguments: Any) -> int:
    """Call a function of the C library, and return its result. Raise OSError if it fails."""
    given = (ctypes.c_long(value) if isinstance(value, int) else value for value in arguments)
    if (result := getattr(_c_library(), function)(*given)) == -1:
        code = ctypes.get_errno()
        raise OSError(code, os.strerror(code))
    return int(result)


@functools.cache
def _c_library() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)
