"""Follows a path as the kernel would, but through the job's version of each folder and link."""

import errno
import os
import stat
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from opcheck.rehearsal.syscalls.stop import CURRENT_FOLDER
from opcheck.rehearsal.system import mode_of, refusal

_MAX_LINKS = 40
_LINKS_TO_THE_CALLER = ("/proc/self", "/proc/thread-self")


class JobFiles(Protocol):
    """The job's version of the files. A path is as the job names it, and a place is where the command finds it."""

    def place_of(self, path: str) -> str:
        """Return where the job's version of a path is."""

    def path_of(self, place: str) -> str:
        """Return the job's name for a place that /proc has given."""

    def is_real(self, path: str) -> bool:
        """Return whether the kernel finds this folder by the job's own name for it."""


class Resolved(NamedTuple):
    """Where a path of the job's leads."""

    path: str  # as the job sees it, with no link on the way
    mode: int  # 0 if nothing is there
    is_direct: bool  # the kernel would reach the same path by itself, among the real files


@dataclass(slots=True)
class _Lookup:
    """How far a path has been followed."""

    thread: int
    path: str
    names: list[str]  # those that are left, with the next one last
    is_direct: bool
    mode: int = stat.S_IFDIR
    links: int = 0
    is_at_an_open_file: bool = False

    def follow_link(self, place: str) -> None:
        self.links += 1
        if self.links > _MAX_LINKS:
            raise refusal(errno.ELOOP)
        target = str(self.thread) if self.path in _LINKS_TO_THE_CALLER else os.readlink(place)
        if not self.names and _is_an_open_file(self.path, self.mode, target):
            self.mode = stat.S_IFCHR
            self.is_at_an_open_file = True
            return
        self.is_direct = self.is_direct and place == self.path
        self.names += _names_backwards(target)
        self.path = "/" if target.startswith("/") else os.path.dirname(self.path)
        self.mode = stat.S_IFDIR


class Paths:
    def __init__(self, files: JobFiles) -> None:
        self.files = files
        self._folders: set[str] = set()  # those that are known not to be links

    def forget(self) -> None:
        """Look at every folder again. A write must not rely on what was true earlier."""
        self._folders.clear()

    def held_by(self, thread: int, descriptor: int) -> str:
        """Return the real path that a descriptor of the job's stands for. A pipe gives words with no slash."""
        try:
            return os.readlink(
                f"/proc/{thread}/cwd" if descriptor == CURRENT_FOLDER else f"/proc/{thread}/fd/{descriptor}"
            )
        except FileNotFoundError:
            raise refusal(errno.EBADF) from None

    def resolve(self, thread: int, descriptor: int, text: str, follows_link: bool) -> Resolved:
        """Return where a path leads from a descriptor's folder. Raise the kernel's error if it leads nowhere."""
        start = "/" if text.startswith("/") else self.held_by(thread, descriptor)
        if not start.startswith("/"):
            raise refusal(errno.ENOTDIR)
        path = self.files.path_of(start)
        lookup = _Lookup(thread, path, _names_backwards(text), is_direct=path == start)
        while lookup.names:
            self._take_next_name(lookup, follows_link)
        if text.endswith("/") and lookup.mode and not stat.S_ISDIR(lookup.mode) and not lookup.is_at_an_open_file:
            raise refusal(errno.ENOTDIR)
        return Resolved(lookup.path, lookup.mode, lookup.is_direct)

    def _take_next_name(self, lookup: _Lookup, follows_link: bool) -> None:
        name = lookup.names.pop()
        if not stat.S_ISDIR(lookup.mode):
            raise refusal(errno.ENOTDIR if lookup.mode else errno.ENOENT)
        if name == ".":
            return
        if name == "..":
            lookup.is_direct = lookup.is_direct and self.files.is_real(lookup.path)
            lookup.path = os.path.dirname(lookup.path)
            return
        lookup.path = f"{lookup.path.rstrip('/')}/{name}"
        if lookup.names and lookup.path in self._folders:
            return
        if self.files.path_of(lookup.path) == "/":  # the job has read this name from /proc
            lookup.path = "/"
            lookup.is_direct = False
            return
        place = self.files.place_of(lookup.path)
        lookup.mode = mode_of(place)
        if stat.S_ISDIR(lookup.mode):
            self._folders.add(lookup.path)
        elif stat.S_ISLNK(lookup.mode) and (lookup.names or follows_link):
            lookup.follow_link(place)


def _names_backwards(text: str) -> list[str]:
    return [name for name in reversed(text.split("/")) if name]


def _is_an_open_file(path: str, mode: int, target: str) -> bool:
    """Return whether a link in /proc leads to a pipe, to a deleted file, or to one that is open for writing."""
    if not path.startswith("/proc/") or path.count("/") < 3:
        return False
    is_being_written = "/fd/" in path and bool(mode & stat.S_IWUSR)
    return is_being_written or not target.startswith("/") or target.endswith(" (deleted)")
