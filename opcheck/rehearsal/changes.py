"""What a job changed: its version of each path that it touched, held against the real one."""

import contextlib
import filecmp
import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from opcheck.rehearsal.way import Way

_ENOUGH_TO_TELL_TEXT = 2**16  # bytes
_SMALL_FILE = 2**20  # bytes; small files are often made so quickly that their times are equal


@dataclass(frozen=True)
class PathChange:
    """One path that differs after the job."""

    path: str
    source: str  # where the job's version can be read
    real: os.stat_result | None  # None if the job made it
    rehearsed: os.stat_result | None  # None if the job deleted it

    @property
    def is_file(self) -> bool:
        """Return whether the job has left a regular file there."""
        return self.rehearsed is not None and stat.S_ISREG(self.rehearsed.st_mode)

    @property
    def size(self) -> int:
        return self.rehearsed.st_size if self.rehearsed else 0

    def read(self, size: int) -> bytes:
        """Return the first bytes of the job's file, or none if it cannot be read."""
        with contextlib.suppress(OSError), open(self.source, "rb") as file:
            return file.read(size)
        return b""

    def is_text(self) -> bool:
        """Return whether the job has left a text file there, such as a log or a report."""
        return self.is_file and b"\0" not in self.read(_ENOUGH_TO_TELL_TEXT)


def changes_under(way: "Way") -> list[PathChange]:
    """Return the changes in the order of their paths, so that a folder comes before what is in it."""
    found = {change.path: change for path, is_deep in way.touched() for change in _compare(way, path, is_deep)}
    return [found[path] for path in sorted(found, key=lambda path: path.split("/"))]


def is_folder(facts: os.stat_result | None) -> bool:
    """Return whether these are the facts of a folder."""
    return facts is not None and stat.S_ISDIR(facts.st_mode)


def _compare(way: "Way", path: str, is_deep: bool, may_be_rehearsed: bool = True) -> Iterator[PathChange]:
    source = way.source_of(path) if may_be_rehearsed else ""
    if source == path:
        return
    # Beneath a link that the job replaced with a folder, the link's target is not what the job changed.
    is_reachable = os.path.realpath(parent := os.path.dirname(path)) == parent
    real = _facts_of(path) if is_reachable else None
    rehearsed = _facts_of(source)
    if not _is_same(path, real, source, rehearsed):
        yield PathChange(path, source, real, rehearsed)
    if is_deep or is_folder(real) != is_folder(rehearsed):
        for name in {*_names_in(path, real), *_names_in(source, rehearsed)}:
            yield from _compare(way, os.path.join(path, name), True, is_folder(rehearsed))


def _facts_of(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except OSError:
        return None


def _names_in(path: str, facts: os.stat_result | None) -> list[str]:
    if is_folder(facts) and os.access(path, os.R_OK):
        return os.listdir(path)
    return []


def _is_same(path: str, real: os.stat_result | None, source: str, rehearsed: os.stat_result | None) -> bool:
    if real is None or rehearsed is None:
        return real is rehearsed
    if is_folder(real) or is_folder(rehearsed):
        return is_folder(real) and is_folder(rehearsed)
    if stat.S_ISLNK(real.st_mode) and stat.S_ISLNK(rehearsed.st_mode):
        return os.readlink(path) == os.readlink(source)
    if any(getattr(real, fact) != getattr(rehearsed, fact) for fact in ("st_mode", "st_size", "st_mtime_ns")):
        return False
    is_worth_reading = stat.S_ISREG(real.st_mode) and real.st_size <= _SMALL_FILE and os.access(path, os.R_OK)
    return not is_worth_reading or filecmp.cmp(path, source, shallow=False)
