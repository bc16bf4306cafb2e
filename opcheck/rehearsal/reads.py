"""Tells which of a few files a job reads, in whatever language it is written."""

import contextlib
import os
import struct
from collections.abc import Mapping

from opcheck.rehearsal import system

_CLOSED_AFTER_READING = 0x10
_ONCE = 0x80000000
_EVENT = struct.Struct("iIII")  # the watch, what happened, and two fields that a watch on a file leaves at zero


class ReadWatch:
    def __init__(self, places: Mapping[str, str]) -> None:
        """`places` gives, for each name, where the file is reached as the job reaches it."""
        self._events = system.call("inotify_init1", os.O_NONBLOCK | os.O_CLOEXEC)
        self._names = {
            system.call("inotify_add_watch", self._events, os.fsencode(place), _CLOSED_AFTER_READING | _ONCE): name
            for name, place in places.items()
        }

    def names_read(self) -> set[str]:
        """Return the names of the files that have been read since the last time that this was asked."""
        with contextlib.suppress(BlockingIOError):
            events = _EVENT.iter_unpack(os.read(self._events, 2 * _EVENT.size * len(self._names)))
            return {self._names[watch] for watch, what, *_ in events if what & _CLOSED_AFTER_READING}
        return set()

    def close(self) -> None:
        os.close(self._events)
