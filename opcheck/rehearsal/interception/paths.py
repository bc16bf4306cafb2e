"""Follows a path as the kernel would, but through the job's version of each folder and link."""

import errno
import os
import stat
from typing import NamedTuple

from opcheck.rehearsal.interception.shadow import Shadow, mode_of, refusal

CURRENT_FOLDER = -100  # in place of a descriptor
_MAX_LINKS = 40
_THE_CALLER_S_OWN = ("/proc/self", "/proc/thread-self")


class Resolved(NamedTuple):
    """Where a path of the job's leads."""

    path: str  # as the job sees it, with no link on the way
    mode: int  # 0 if nothing is there
    is_direct: bool  # the kernel would reach the same path by itself, among the real files


class Paths:
    def __init__(self, shadow: Shadow) -> None:
        self._shadow = shadow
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

    def as_the_job_sees(self, place: str) -> str:
        """Return the job's name for a real path, which may be in the shadow."""
        root = self._shadow.root
        return (place[len(root) :] or "/") if f"{place}/".startswith(f"{root}/") else place

    def resolve(self, thread: int, descriptor: int, text: str, follows_link: bool) -> Resolved:
        """Return where a path leads from a descriptor's folder. Raise the kernel's error if it leads nowhere."""
        start = "/" if text.startswith("/") else self.held_by(thread, descriptor)
        if not start.startswith("/"):
            raise refusal(errno.ENOTDIR)
        path, mode, links = self.as_the_job_sees(start), stat.S_IFDIR, 0
        is_direct, names = path == start, _names_backwards(text)
        while names:
            name = names.pop()
            if not stat.S_ISDIR(mode):
                raise refusal(errno.ENOTDIR if mode else errno.ENOENT)
            if name == "..":
                is_direct = is_direct and self._shadow.origin_of(path) == path
                path = os.path.dirname(path)
            elif name != ".":
                folder, path = path, f"{path.rstrip('/')}/{name}"
                if names and path in self._folders:
                    continue
                if path == self._shadow.root:  # the job has read this name from /proc
                    path, is_direct = "/", False
                    continue
                place = self._shadow.place_of(path)
                mode = mode_of(place)
                if stat.S_ISDIR(mode):
                    self._folders.add(path)
                elif stat.S_ISLNK(mode) and (names or follows_link):
                    if (links := links + 1) > _MAX_LINKS:
                        raise refusal(errno.ELOOP)
                    target = str(thread) if path in _THE_CALLER_S_OWN else os.readlink(place)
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
