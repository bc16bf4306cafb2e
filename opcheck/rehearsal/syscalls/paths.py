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
class _Walk:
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
        walk = _Walk(thread, path, _names_backwards(text), is_direct=path == start)
        while walk.names:
            self._take_next_name(walk, follows_link)
        if text.endswith("/") and walk.mode and not stat.S_ISDIR(walk.mode) and not walk.is_at_an_open_file:
            raise refusal(errno.ENOTDIR)
        return Resolved(walk.path, walk.mode, walk.is_direct)

    def _take_next_name(self, walk: _Walk, follows_link: bool) -> None:
        name = walk.names.pop()
        if not stat.S_ISDIR(walk.mode):
            raise refusal(errno.ENOTDIR if walk.mode else errno.ENOENT)
        if name == ".":
            return
        if name == "..":
            walk.is_direct = walk.is_direct and self.files.is_real(walk.path)
            walk.path = os.path.dirname(walk.path)
            return
        walk.path = f"{walk.path.rstrip('/')}/{name}"
        if walk.names and walk.path in self._folders:
            return
        if self.files.path_of(walk.path) == "/":  # the job has read this name from /proc
            walk.path = "/"
            walk.is_direct = False
            return
        place = self.files.place_of(walk.path)
        walk.mode = mode_of(place)
        if stat.S_ISDIR(walk.mode):
            self._folders.add(walk.path)
        elif stat.S_ISLNK(walk.mode) and (walk.names or follows_link):
            walk.follow_link(place)


def _names_backwards(text: str) -> list[str]:
    return [name for name in reversed(text.split("/")) if name]


def _is_an_open_file(path: str, mode: int, target: str) -> bool:
    """Return whether a link in /proc leads to a pipe, to a deleted file, or to one that is open for writing."""
    if not path.startswith("/proc/") or path.count("/") < 3:
        return False
    is_being_written = "/fd/" in path and bool(mode & stat.S_IWUSR)
    return is_being_written or not target.startswith("/") or target.endswith(" (deleted)")
