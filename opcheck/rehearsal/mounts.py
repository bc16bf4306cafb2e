"""Contains a job with Linux's copy-on-write mount. It sees the usual folders, each under an overlay of its own."""

import contextlib
import os
import re
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from opcheck.rehearsal import system
from opcheck.rehearsal.scope import SHARED_MEMORY, Scope, is_beneath, is_within, temporary_folders
from opcheck.rehearsal.store import Stores, give_rights_of
from opcheck.rehearsal.syscalls.stop import Stop
from opcheck.rehearsal.system import CannotContain

_NEW_MOUNTS = 0x20000
_NEW_USER = 0x10000000
_READ_ONLY, _REMOUNT, _BIND, _MOVE, _RECURSIVE, _UNBINDABLE, _PRIVATE = 1, 32, 2**12, 2**13, 2**14, 2**17, 2**18
_LOCKED_FLAGS = 0xE  # nosuid, nodev and noexec, which a remount must repeat
_OCTAL_ESCAPE = re.compile(rb"\\([0-7]{3})")
# With these, root renames a folder, or a large file, without copying it. An ordinary user may not have them.
_OPTIONS_FOR_ROOT = "redirect_dir=on,metacopy=on"
_OPTIONS_FOR_A_USER = "userxattr"
_MARKS_OF_A_REPLACED_FOLDER = (".overlay.opaque", ".overlay.redirect")
_DEVICES = "/dev"
_RUNTIME = "/run"
# What shows that the machine has Ascend's driver or its toolkit.
_ASCEND_PATHS = ("/dev/davinci_manager", "/usr/local/Ascend")
_ASCEND_VARIABLES = ("ASCEND_HOME_PATH", "ASCEND_OPP_PATH", "ASCEND_CUSTOM_OPP_PATH")


class Mounts:
    """The way that uses mounts. Root needs the right to mount, and any other user needs a user namespace."""

    stops_at_every_path = False

    def __init__(self, scope: Scope, stores: Stores) -> None:
        self._scope = scope
        self._stores = stores
        self._layers = Path(stores.disk, "layers")
        self.files = self
        self._held: list[int] = []  # the job's root and its namespace, so that its files can be read after it ends

    def enter(self) -> None:
        here = os.getcwd()
        user = os.geteuid()
        group = os.getegid()
        if user and (os.stat(here).st_uid, os.stat(here).st_gid) != (user, group):
            raise CannotContain("an ordinary user's overlay cannot change the files of another owner or group")
        if user and _has_ascend_software():
            # torch_npu loads a library of custom operators only if it belongs to root or to the user.
            raise CannotContain("in a user namespace root's files have no owner, so torch_npu would not trust them")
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
        _MountTree(self._scope, self._stores, str(root), here).build()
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

    def handle(self, stop: Stop) -> None:
        """The kernel itself points each call at the job's version of a file."""

    def touched(self) -> Iterator[tuple[str, bool]]:
        for layer in self._layers.glob("[0-9]*"):
            yield from _touched_in(str(layer / "upper"), os.readlink(layer / "lower"))

    def source_of(self, path: str) -> str:
        return f"/proc/self/fd/{self._held[0]}{path}"

    place_of = source_of

    def path_of(self, place: str) -> str:
        return place

    def is_real(self, path: str) -> bool:
        return True

    def close(self) -> None:
        while self._held:
            os.close(self._held.pop())


def _has_ascend_software() -> bool:
    return any(map(os.path.exists, _ASCEND_PATHS)) or any(map(os.environ.get, _ASCEND_VARIABLES))


def _touched_in(upper: str, folder: str) -> Iterator[tuple[str, bool]]:
    if not os.access(upper, os.R_OK | os.X_OK):  # such as a /home that users may enter and not list
        os.chmod(upper, os.stat(upper).st_mode | stat.S_IRUSR | stat.S_IXUSR)
    with os.scandir(upper) as entries:
        for entry in entries:
            path = os.path.join(folder, entry.name)
            is_folder = entry.is_dir(follow_symlinks=False)
            is_replaced = is_folder and any(name.endswith(_MARKS_OF_A_REPLACED_FOLDER) for name in os.listxattr(entry))
            yield path, is_replaced
            if is_folder and not is_replaced:
                yield from _touched_in(entry.path, path)


class _MountTree:
    """Builds the job's tree of mounts under `root`, from the top down. The current folder holds the layers."""

    def __init__(self, scope: Scope, stores: Stores, root: str, here: str) -> None:
        self._scope = scope
        self._stores = stores
        self._root = root
        self._is_root = not os.geteuid()
        self._must_be_writable = [here, *temporary_folders()]
        self._mounted = _mount_points()
        self._layers = 0

    def build(self) -> None:
        """Give the job every path. Raise CannotContain if it could not write where any program does."""
        for path, kind in self._mounted.items():
            if kind == "autofs" and not self._scope.keeps(path):
                raise CannotContain(f"{path} is mounted on demand")
        self._place("/")
        for folder in self._must_be_writable:
            if _is_read_only(self._root + folder) and not _is_read_only(folder):
                raise CannotContain(f"{folder} takes no overlay")

    def _place(self, path: str) -> None:
        """Give the job this path, and all that is beneath it."""
        if self._scope.keeps(path):
            self._share(path)
            return
        has_mounts = any(is_beneath(point, path) for point in self._mounted)
        inner = _outermost(path, [*self._mounted, *self._scope.borders(), _DEVICES, SHARED_MEMORY])
        if is_within(path, _DEVICES) and not is_within(path, SHARED_MEMORY):
            self._share_read_only(path)  # a device can still be written, and an overlay would hide it
        elif self._is_root or not has_mounts:
            self._protect(path)
        elif _user_cannot_change(path):  # an ordinary user cannot put an overlay on a folder that has mounts
            self._share(path)
            inner = _subfolders(path)
        elif is_within(path, _RUNTIME):  # a desktop mounts things in /run/user, where few jobs write
            self._share_read_only(path)
        else:
            raise CannotContain(f"{path} has a mount inside it, so only root can put an overlay on it")
        if path == "/":
            _mount("", self._root, _UNBINDABLE)  # or sharing the store would copy the tree into itself
        for other in inner:
            if os.path.lexists(other) and os.path.lexists(self._root + other):
                self._place(other)

    def _share(self, path: str) -> None:
        _mount(path, self._root + path, _BIND | _RECURSIVE)

    def _share_read_only(self, path: str) -> None:
        self._share(path)
        if not _is_read_only(path):
            locked = os.statvfs(path).f_flag & _LOCKED_FLAGS
            _mount("", self._root + path, _REMOUNT | _BIND | _READ_ONLY | locked)

    def _protect(self, path: str) -> None:
        if os.path.isdir(path) and not _is_read_only(path):
            with contextlib.suppress(OSError):
                self._overlay(path)
                return
        self._share_read_only(path)

    def _overlay(self, folder: str) -> None:
        self._layers += 1
        layer = Path(str(self._layers))  # the options cannot hold every path, so they name links and short paths
        if folder == SHARED_MEMORY:
            layer.symlink_to(self._stores.memory)
        (layer / "work").mkdir(parents=True)
        (layer / "lower").symlink_to(folder)
        # A user's overlay cannot copy up a folder of someone else's, so those that a job writes to are made now.
        steps = {Path()}
        for needed in self._must_be_writable:
            if is_beneath(needed, folder):
                relative = Path(needed).relative_to(folder)
                steps |= {relative, *relative.parents}
        for step in sorted(steps):
            (layer / "upper" / step).mkdir()
        for step in sorted(steps, reverse=True):
            give_rights_of(folder / step, layer / "upper" / step)
        options = f"lowerdir={layer}/lower,upperdir={layer}/upper,workdir={layer}/work,index=off,"
        options += _OPTIONS_FOR_ROOT if self._is_root else _OPTIONS_FOR_A_USER
        try:
            _mount("overlay", self._root + folder, 0, f"{options},volatile")  # nothing is synced, from Linux 5.10
        except OSError:
            _mount("overlay", self._root + folder, 0, options)


def _is_read_only(path: str) -> bool:
    return bool(os.statvfs(path).f_flag & os.ST_RDONLY)


def _user_cannot_change(folder: str) -> bool:
    """Return whether the user can write neither a folder nor a file that is directly in it."""
    if not os.access(folder, os.X_OK):
        return True
    if not os.access(folder, os.R_OK) or os.access(folder, os.W_OK):
        return False
    with os.scandir(folder) as entries:
        return not any(entry.is_file(follow_symlinks=False) and os.access(entry, os.W_OK) for entry in entries)


def _subfolders(folder: str) -> list[str]:
    """Return the folders in a folder that the user can enter."""
    if not os.access(folder, os.X_OK):
        return []
    with os.scandir(folder) as entries:
        return [entry.path for entry in entries if entry.is_dir(follow_symlinks=False) and os.access(entry, os.X_OK)]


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
