"""The job's version of the protected files: a tree in the store that holds only what differs.

The job's `/a/b` is `ROOT/a/b` in the shadow. A file that is listed or renamed there, but not written, is only an
empty placeholder, and its entry names the real file that still has its content.
"""

import contextlib
import errno
import os
import shutil
import stat
from collections.abc import Iterator
from dataclasses import dataclass, field

from opcheck.rehearsal.scope import SHARED_MEMORY, Scope, is_within
from opcheck.rehearsal.store import Stores, give_rights_of
from opcheck.rehearsal.system import mode_of, refusal


@dataclass
class _Copy:
    """What is known of one path in the shadow."""

    origin: str | None  # the real path that still has its content; None if the shadow has all of it, or it is gone
    is_edited: bool = False  # it is a folder whose list of names has changed
    identity: tuple[int, int] | None = None  # a real folder's device and inode, by which tools know it again
    inside: dict[str, "_Copy"] = field(default_factory=dict)


class Shadow:
    """All paths here are as the job sees them. They are absolute, and pass through no link."""

    def __init__(self, scope: Scope, stores: Stores) -> None:
        self.scope = scope
        self.stores = stores
        self._disk_root = os.path.join(stores.disk, "shadow")
        self._memory_root = os.path.join(stores.memory, "shared-memory")
        self._borders = scope.borders()
        self.clear()

    @property
    def is_blank(self) -> bool:
        """Return whether the job's files are still the real ones."""
        return not self._top.inside

    def clear(self) -> None:
        """Start again from the real files."""
        for root in (self._disk_root, self._memory_root):
            shutil.rmtree(root, ignore_errors=True)
        os.mkdir(self._disk_root)
        os.makedirs(self._memory_root + os.path.dirname(SHARED_MEMORY))
        self._top = _Copy("/")

    def path_of(self, place: str) -> str:
        """Return the job's name for a real path, which may be in the shadow."""
        for root in (self._disk_root, self._memory_root):
            if is_within(place, root):
                return place.removeprefix(root) or "/"
        return place

    def is_real(self, path: str) -> bool:
        """Return whether a path still has its content at the real path of that name."""
        return self.origin_of(path) == path

    def origin_of(self, path: str) -> str | None:
        """Return the real path that has this path's content, or None if the shadow has it."""
        return self._look_up(path)[1]

    def place_of(self, path: str) -> str:
        """Return where the job's version of a path is."""
        copy, origin = self._look_up(path)
        if origin is None or (copy and copy.is_edited):
            return self._in_shadow(path)
        return origin

    def identity_of(self, path: str) -> tuple[int, int] | None:
        """Return the device and inode that a folder had before it came into the shadow."""
        copy = self._look_up(path)[0]
        return copy.identity if copy else None

    def source_of(self, path: str) -> str:
        """Return where a path can be read. A folder that has changed or moved is first listed whole in the shadow."""
        place = self.place_of(path)
        if place != path and stat.S_ISDIR(mode_of(place)):
            return self.writable_copy(path)
        return place

    def touched(self) -> list[str]:
        """Return the paths that are no longer the real ones, although their folders are."""

        def walk(folder: str, parent: _Copy) -> Iterator[str]:
            for name, copy in parent.inside.items():
                path = os.path.join(folder, name)
                if parent.origin == folder and copy.origin != path:
                    yield path
                yield from walk(path, copy)

        if self._top.origin:
            return list(walk("/", self._top))
        return ["/", *walk("/", self._top)]

    def writable_copy(self, path: str, needs_content: bool = True) -> str:
        """Copy a path that exists into the shadow, and return its place there. A folder gets only placeholders."""
        copy = self._stake(path)
        place = self._in_shadow(path)
        if copy.origin is None:
            return place
        facts = os.lstat(copy.origin)
        if stat.S_ISDIR(facts.st_mode):
            for name in os.listdir(copy.origin):
                self._stake_in(copy, path, name)
        elif stat.S_ISREG(facts.st_mode) and needs_content:
            shutil.copyfile(copy.origin, place)
        times = os.lstat(place) if copy.is_edited else facts
        give_rights_of(copy.origin, place)
        os.utime(place, ns=(times.st_atime_ns, times.st_mtime_ns), follow_symlinks=False)
        copy.origin = None
        return place

    def make_room(self, path: str) -> str:
        """Prepare a path's folder for a change to this name, and return the name's place in the shadow."""
        folder = os.path.dirname(path)
        if (origin := self.origin_of(folder)) and not os.access(origin, os.W_OK | os.X_OK):
            raise refusal(errno.EACCES)
        self._stake(path)
        self._stake(folder).is_edited = True
        return self._in_shadow(path)

    def remove(self, path: str, is_folder: bool) -> None:
        place = self._make_way(path)
        (os.rmdir if is_folder else os.unlink)(place)
        self._put(path, _Copy(None))

    def rename(self, old: str, new: str) -> None:
        """Rename a path, where at least one of the two is protected."""
        if self.scope.keeps(new):  # what leaves the shadow must be whole
            if stat.S_ISDIR(mode_of(self.place_of(old))):
                raise refusal(errno.EXDEV)
            self.writable_copy(old)
        moved = _Copy(None) if self.scope.keeps(old) else self._stake(old)
        source = old if self.scope.keeps(old) else self.make_room(old)
        os.rename(source, new if self.scope.keeps(new) else self._make_way(new))
        for path, copy in ((old, _Copy(None)), (new, moved)):
            if not self.scope.keeps(path):
                self._put(path, copy)

    def link(self, old: str, new: str) -> None:
        """Give a real file a second name, without copying it."""
        _make_placeholder(origin := self.place_of(old), self.make_room(new))
        self._put(new, _Copy(origin))

    def check_movable(self, path: str) -> None:
        """Raise an error if moving or removing a path would take along one that is not protected."""
        if any(is_within(border, path) for border in self._borders):
            raise refusal(errno.EBUSY)

    def _in_shadow(self, path: str) -> str:
        root = self._memory_root if is_within(path, SHARED_MEMORY) else self._disk_root
        return root + path

    def _make_way(self, path: str) -> str:
        """Return the place of a name that is about to go. The kernel must see whether a folder is empty."""
        if stat.S_ISDIR(mode_of(self.place_of(path))):
            self.writable_copy(path)
        return self.make_room(path)

    def _look_up(self, path: str) -> tuple[_Copy | None, str | None]:
        if self.scope.keeps(path):
            return None, path
        copy = self._top
        names = path.split("/")[1:] if path != "/" else []
        for depth, name in enumerate(names):
            if name not in copy.inside:
                return None, copy.origin and os.path.join(copy.origin, "/".join(names[depth:]))
            copy = copy.inside[name]
        return copy, copy.origin

    def _put(self, path: str, copy: _Copy) -> None:
        folder, name = os.path.split(path)
        self._stake(folder).inside[name] = copy

    def _stake(self, path: str) -> _Copy:
        """Return a path's entry. From now on the shadow says whether that name exists."""
        if path == "/":
            return self._top
        folder, name = os.path.split(path)
        return self._stake_in(self._stake(folder), folder, name)

    def _stake_in(self, parent: _Copy, folder: str, name: str) -> _Copy:
        if name not in parent.inside:
            origin = parent.origin and os.path.join(parent.origin, name)
            copy = _Copy(origin if origin and os.path.lexists(origin) else None)
            if copy.origin:
                copy.identity = _make_placeholder(copy.origin, self._in_shadow(os.path.join(folder, name)))
            parent.inside[name] = copy
        return parent.inside[name]


def _make_placeholder(origin: str, place: str) -> tuple[int, int] | None:
    """Make something of the same type as a real path. For a folder, return its identity."""
    facts = os.lstat(origin)
    if stat.S_ISDIR(facts.st_mode):
        os.mkdir(place)
        os.chmod(place, facts.st_mode | stat.S_IRWXU)
        with contextlib.suppress(OSError):
            os.chown(place, facts.st_uid, facts.st_gid)
        return facts.st_dev, facts.st_ino
    if stat.S_ISLNK(facts.st_mode):
        os.symlink(os.readlink(origin), place)
    else:
        os.close(os.open(place, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
    return None
