"""Follows a path as the kernel would, but through the job's version of each folder and link."""

import errno
import os
import stat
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
        path, mode, links = self.files.path_of(start), stat.S_IFDIR, 0
        is_direct, names = path == start, _names_backwards(text)
        while names:
            name = names.pop()
            if not stat.S_ISDIR(mode):
                raise refusal(errno.ENOTDIR if mode else errno.ENOENT)
            if name == "..":
                is_direct = is_direct and self.files.is_real(path)
                path = os.path.dirname(path)
            elif name != ".":
                folder, path = path, f"{path.rstrip('/')}/{name}"
                if names and path in self._folders:
                    continue
                if self.files.path_of(path) == "/":  # the job has read this name from /proc
                    path, is_direct = "/", False
                    continue
                place = self.files.place_of(path)
                mode = mode_of(place)
                if stat.S_ISDIR(mode):
                    self._folders.add(path)
                elif stat.S_ISLNK(mode) and (names or follows_link):
                    if (links := links + 1) > _MAX_LINKS:
                        raise refusal(errno.ELOOP)
                    target = str(thread) if path in _LINKS_TO_THE_CALLER else os.readlink(place)
                    if not names and _is_an_open_file(path, mode, target):
                        return Resolved(path, stat.S_IFCHR, is_direct)
                    names += _names_backwards(target)
                    path, mode = "/" if target.startswith("/") else folder, stat.S_IFDIR
                    is_direct = is_direct and place == f"{folder.rstrip('/')}/{name}"
        if text.endswith("/") and mode and not stat.S_ISDIR(mode):
            raise refusal(errno.ENOTDIR)
        return Resolved(path, mode, is_direct)


def _names_backwards(text: str) -> list[str]:
    return [name for name in reversed(text.split("/")) if name]


def _is_an_open_file(path: str, mode: int, target: str) -> bool:
    """Return whether a link in /proc leads to a pipe, to a deleted file, or to one that is open for writing."""
    if not path.startswith("/proc/") or path.count("/") < 3:
        return False
    is_being_written = "/fd/" in path and bool(mode & stat.S_IWUSR)
    return is_being_written or not target.startswith("/") or target.endswith(" (deleted)")
