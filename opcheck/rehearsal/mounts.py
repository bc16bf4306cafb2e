"""Contains a job with Linux's copy-on-write mount. It sees the usual folders, each under an overlay of its own."""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from opcheck.rehearsal import system
from opcheck.rehearsal.scope import Scope, is_beneath
from opcheck.rehearsal.store import give_rights_of
from opcheck.rehearsal.system import CannotContain

_NEW_MOUNTS, _NEW_USER = 0x20000, 0x10000000
_READ_ONLY, _REMOUNT, _BIND, _MOVE, _RECURSIVE, _UNBINDABLE, _PRIVATE = 1, 32, 2**12, 2**13, 2**14, 2**17, 2**18
_LOCKED_FLAGS = 0xE  # nosuid, nodev and noexec, which a remount must repeat
_OCTAL_ESCAPE = re.compile(rb"\\([0-7]{3})")
# With these, root renames a folder, or a large file, without copying it. An ordinary user may not have them.
_OPTIONS_FOR_ROOT, _OPTIONS_FOR_A_USER = "redirect_dir=on,metacopy=on", "userxattr"
_MARKS_OF_A_REPLACED_FOLDER = (".overlay.opaque", ".overlay.redirect")


class Mounts:
    """The way that uses mounts. Root needs the right to mount, and any other user needs a user namespace."""

    def __init__(self, scope: Scope, store: str) -> None:
        self._scope, self._layers = scope, Path(store, "layers")
        self._held: list[int] = []  # the job's root and its namespace, so that its files can be read after it ends

    def enter(self) -> None:
        here, user, group = os.getcwd(), os.geteuid(), os.getegid()
        if user and (os.stat(here).st_uid, os.stat(here).st_gid) != (user, group):
            raise CannotContain("an ordinary user's overlay cannot change the files of another owner or group")
        try:
            system.call("unshare", _NEW_MOUNTS | (_NEW_USER if user else 0))
            if user:
                Path("/proc/self/setgroups").write_text("deny")
                Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
                Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
            _mount("", "/", _RECURSIVE | _PRIVATE)
        except OSError as error:
            raise CannotContain(f"a mount namespace is not allowed ({error.strerror})") from None
        (root := self._layers / "root").mkdir(parents=True)
        os.chdir(self._layers)
        _MountTree(self._scope, str(root), here, is_root=not user).place("/")
        os.chdir(root)
        _mount(".", "/", _MOVE)
        os.chroot(".")
        os.chdir(here)

    def attach(self, process: int) -> None:
        try:
            for name in ("root", "ns/mnt"):
                self._held.append(os.open(f"/proc/{process}/{name}", os.O_PATH if name == "root" else os.O_RDONLY))
        except OSError as error:
            raise CannotContain(f"the job's mounts cannot be read ({error.strerror})") from None

    def verify(self) -> None:
        """A mount that has succeeded needs no test."""

    def wait(self, process: int) -> int | None:
        with contextlib.suppress(ChildProcessError):
            return os.waitstatus_to_exitcode(os.waitpid(process, 0)[1])
        return None

    def touched(self) -> Iterator[tuple[str, bool]]:
        for layer in self._layers.glob("[0-9]*"):
            yield from _touched_in(str(layer / "upper"), os.readlink(layer / "lower"))

    def source_of(self, path: str) -> str:
        return f"/proc/self/fd/{self._held[0]}{path}"

    def close(self) -> None:
        while self._held:
            os.close(self._held.pop())


def _touched_in(upper: str, folder: str) -> Iterator[tuple[str, bool]]:
    with contextlib.suppress(PermissionError), os.scandir(upper) as entries:
        for entry in entries:
            path, is_folder = os.path.join(folder, entry.name), entry.is_dir(follow_symlinks=False)
            is_replaced = is_folder and any(name.endswith(_MARKS_OF_A_REPLACED_FOLDER) for name in os.listxattr(entry))
            yield path, is_replaced
            if is_folder and not is_replaced:
                yield from _touched_in(entry.path, path)


class _MountTree:
    """Builds the job's tree of mounts under `root`, from the top down. The current folder holds the layers."""

    def __init__(self, scope: Scope, root: str, here: str, is_root: bool) -> None:
        self._scope, self._root, self._here, self._is_root = scope, root, here, is_root
        self._mounted = _mount_points()
        self._borders = scope.borders()
        self._layers = 0
        for path, kind in self._mounted.items():
            if kind == "autofs" and not scope.keeps(path):
                raise CannotContain(f"{path} is mounted on demand")

    def place(self, path: str) -> None:
        """Give the job this path, and all that is beneath it."""
        has_mounts = any(is_beneath(point, path) for point in self._mounted)
        if self._scope.keeps(path):
            self._share(path)
            inner = self._borders_and_their_parents(path)
        elif has_mounts and not self._is_root:  # an ordinary user cannot put an overlay on a folder that has mounts
            self._share(path)
            inner = self._folders_in_closed(path)
        else:
            self._protect(path)
            inner = _outermost(path, [*self._mounted, *self._borders])
        if path == "/":
            _mount("", self._root, _UNBINDABLE)  # or sharing the temporary folder would copy the tree into itself
        for other in inner:
            if os.path.lexists(other) and os.path.lexists(self._root + other):
                self.place(other)

    def _borders_and_their_parents(self, path: str) -> list[str]:
        """Return the next folders on the way to protected ones. As mount points they cannot be renamed."""
        protected = (one for one in self._borders if is_beneath(one, path) and not self._scope.keeps(one))
        return sorted({os.path.join(path, Path(one).relative_to(path).parts[0]) for one in protected})

    def _folders_in_closed(self, folder: str) -> list[str]:
        """Return the folders in a folder that gets no overlay. The user must not be able to change anything else."""
        if not os.access(folder, os.X_OK):
            return []
        paths = [os.path.join(folder, name) for name in os.listdir(folder)] if os.access(folder, os.R_OK) else None
        files = (path for path in paths or () if os.path.isfile(path) and not os.path.islink(path))
        if paths is None or any(os.access(path, os.W_OK) for path in (folder, *files)):
            raise CannotContain(f"{folder} has a mount inside it, so only root can put an overlay on it")
        return [path for path in paths if os.path.isdir(path) and not os.path.islink(path) and os.access(path, os.X_OK)]

    def _share(self, path: str) -> None:
        _mount(path, self._root + path, _BIND | _RECURSIVE)

    def _protect(self, path: str) -> None:
        flags = os.statvfs(path).f_flag
        if not flags & os.ST_RDONLY and os.path.isdir(path):
            try:
                self._overlay(path)
                return
            except OSError as error:
                if self._here == path or is_beneath(self._here, path):
                    raise CannotContain(f"{path} takes no overlay ({error.strerror})") from None
        self._share(path)
        if not flags & os.ST_RDONLY:
            _mount("", self._root + path, _REMOUNT | _BIND | _READ_ONLY | flags & _LOCKED_FLAGS)

    def _overlay(self, folder: str) -> None:
        self._layers += 1
        layer = Path(str(self._layers))  # the options cannot hold every path, so they name links and short paths
        (layer / "work").mkdir(parents=True)
        (layer / "lower").symlink_to(folder)
        # A user's overlay cannot copy up a folder of someone else's, so those above the current one are made now.
        on_the_way = Path(self._here).relative_to(folder).parts if is_beneath(self._here, folder) else ()
        steps = [Path(*on_the_way[:depth]) for depth in range(len(on_the_way) + 1)]
        (layer / "upper" / steps[-1]).mkdir(parents=True)
        for step in reversed(steps):
            give_rights_of(folder / step, layer / "upper" / step)
        options = f"lowerdir={layer}/lower,upperdir={layer}/upper,workdir={layer}/work,index=off,"
        options += _OPTIONS_FOR_ROOT if self._is_root else _OPTIONS_FOR_A_USER
        try:
            _mount("overlay", self._root + folder, 0, f"{options},volatile")  # nothing is synced, from Linux 5.10
        except OSError:
            _mount("overlay", self._root + folder, 0, options)


def _outermost(folder: str, paths: Iterable[str]) -> list[str]:
    """Return the paths that are beneath a folder, without those that are beneath another of them."""
    inside = {path for path in paths if is_beneath(path, folder)}
    return sorted(path for path in inside if inside.isdisjoint(map(str, Path(path).parents)))


def _mount_points() -> dict[str, str]:
    """Return the type of file system at each mount point."""
    points = {}
    for line in Path("/proc/self/mountinfo").read_bytes().split(b"\n")[:-1]:
        fields = line.split(b" ")
        path = _OCTAL_ESCAPE.sub(lambda found: bytes([int(found[1], 8)]), fields[4])
        points[os.fsdecode(path)] = os.fsdecode(fields[fields.index(b"-") + 1])
    return points


def _mount(source: str, target: str, flags: int, options: str = "") -> None:
    kind = b"overlay" if options else None
    system.call("mount", os.fsencode(source), os.fsencode(target), kind, flags, options.encode() or None)
