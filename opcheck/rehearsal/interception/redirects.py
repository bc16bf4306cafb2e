"""Decides, for each stopped call, whether it meets the real file or the shadow."""

import ctypes
import errno
import os
import stat
import struct

from opcheck.rehearsal.interception.shadow import Shadow
from opcheck.rehearsal.syscalls.paths import Paths, Resolved
from opcheck.rehearsal.syscalls.sockets import MAX_SOCKET_PATH, addresses_in, replace_address, socket_path, unix_address
from opcheck.rehearsal.syscalls.stop import CURRENT_FOLDER, WRITING_FLAGS, Stop
from opcheck.rehearsal.syscalls.table import CALLS, Action
from opcheck.rehearsal.system import refusal

_NO_FOLLOWING, _OF_A_FOLDER, _FOLLOWING = 0x100, 0x200, 0x400  # flags of the calls whose names end in `at`
_NO_REPLACING = 1
_ONLY_READING = (Action.READ, Action.STAT, Action.ENTER, Action.TELL_FOLDER, Action.CONNECT, Action.SEND)


class Redirects:
    def __init__(self, shadow: Shadow) -> None:
        self._shadow = shadow
        self._keeps = shadow.scope.keeps
        self._paths = Paths(shadow)
        self._has_started = False
        self._open_folders: dict[str, int] = {}
        self._handlers = {
            Action.READ: self._read,
            Action.STAT: self._stat,
            Action.OPEN: self._open,
            Action.ENTER: self._enter,
            Action.TELL_FOLDER: self._tell_folder,
            Action.EDIT: self._edit,
            Action.CREATE: self._create,
            Action.REMOVE_FILE: self._remove,
            Action.REMOVE_FOLDER: self._remove,
            Action.RENAME: self._rename,
            Action.LINK: self._link,
            Action.BIND: self._use_socket,
            Action.CONNECT: self._use_socket,
            Action.SEND: self._use_socket,
        }

    def handle(self, stop: Stop) -> None:
        """Change a call so that it cannot write to a protected file. Raise OSError to refuse it."""
        action = stop.call.action
        if action not in self._handlers:
            return
        if stop.call is CALLS["execve"] and not self._has_started:
            self._has_started = True
            self._shadow.clear()  # of the test that came before the job
        if self._shadow.is_blank and action in (Action.STAT, Action.READ):  # importing torch makes thousands of these
            return
        may_write = stop.opens_for_writing if action is Action.OPEN else action not in _ONLY_READING
        if may_write:
            self._paths.forget()
        self._handlers[action](stop)
        if may_write:
            self._paths.forget()

    def _resolve(self, stop: Stop, is_second: bool = False, follows_link: bool | None = None) -> Resolved | None:
        """Return where a call's path leads, or None if it has only a descriptor."""
        position = stop.position_of_path(is_second)
        text = stop.text(position) if position >= 0 else ""
        if not text:
            return None
        if follows_link is None:
            follows_link = stop.call.follows_link and not stop.flags & _NO_FOLLOWING
            follows_link |= text.endswith("/") and stop.call.action in _ONLY_READING
        return self._paths.resolve(stop.thread, stop.descriptor_before(position), text, follows_link)

    def _named(self, stop: Stop, is_second: bool = False, follows_link: bool = False) -> Resolved:
        """Return where a path leads, for a call that must have one."""
        if resolved := self._resolve(stop, is_second, follows_link):
            return resolved
        raise refusal(errno.ENOENT)

    def _held(self, stop: Stop) -> str:
        """Return the real path behind the descriptor of a call that has no path."""
        return self._paths.held_by(stop.thread, stop.descriptor_before(stop.position_of_path()))

    def _holds_a_protected_file(self, stop: Stop) -> bool:
        return (place := self._held(stop)).startswith("/") and not self._keeps(place)

    def _send(self, stop: Stop, resolved: Resolved, place: str, is_second: bool = False) -> None:
        if place != resolved.path or not resolved.is_direct:
            stop.replace(stop.position_of_path(is_second), os.fsencode(place))

    def _read(self, stop: Stop) -> None:
        if resolved := self._resolve(stop):
            self._send(stop, resolved, self._shadow.place_of(resolved.path))

    def _stat(self, stop: Stop) -> None:
        """A folder keeps its identity in the shadow, or `rm -r` and `rmtree` would think that it was swapped."""
        if resolved := self._resolve(stop):
            self._send(stop, resolved, place := self._shadow.place_of(resolved.path))
        else:
            place = self._held(stop)
        path = self._shadow.path_of(place)
        if path != place and (identity := self._shadow.identity_of(path)):
            stop.after_success.append(lambda: _set_identity(stop, *identity))

    def _open(self, stop: Stop) -> None:
        flags = stop.flags
        must_be_new = bool(flags & os.O_CREAT and flags & os.O_EXCL)
        path, mode, _ = resolved = self._named(stop, follows_link=not (must_be_new or flags & os.O_NOFOLLOW))
        if path in self._shadow.stores:  # a walk through the shadow would come out at the top again
            raise refusal(errno.EACCES)
        if self._keeps(path):
            place = path
        elif not mode:
            if not flags & os.O_CREAT:
                raise refusal(errno.ENOENT)
            place = self._shadow.make_room(path)
        elif must_be_new:
            raise refusal(errno.EEXIST)
        elif stat.S_ISREG(mode) and flags & WRITING_FLAGS & ~os.O_CREAT:
            if not os.access(self._shadow.place_of(path), os.W_OK):
                raise refusal(errno.EACCES)
            place = self._shadow.writable_copy(path, needs_content=not flags & os.O_TRUNC)
        elif flags & os.O_TMPFILE == os.O_TMPFILE:
            place = os.path.dirname(self._shadow.make_room(os.path.join(path, "#unnamed")))
        else:
            place = self._shadow.source_of(path)
        self._send(stop, resolved, place)

    def _enter(self, stop: Stop) -> None:
        resolved = self._named(stop, follows_link=True)
        is_real = self._shadow.is_real(resolved.path)
        self._send(stop, resolved, resolved.path if is_real else self._shadow.source_of(resolved.path))

    def _tell_folder(self, stop: Stop) -> None:
        place = self._paths.held_by(stop.thread, CURRENT_FOLDER)
        if (path := self._shadow.path_of(place)) != place and os.path.isdir(place):
            if len(name := os.fsencode(path) + b"\0") > stop.value("n"):
                raise refusal(errno.ERANGE)
            stop.write(stop.value("b"), name)
            stop.answer(len(name))

    def _edit(self, stop: Stop) -> None:
        if not (resolved := self._resolve(stop)):
            if self._holds_a_protected_file(stop):  # it was opened for reading, so it is the real one
                stop.answer(0)
        elif self._keeps(resolved.path):
            self._send(stop, resolved, resolved.path)
        elif stat.S_ISCHR(resolved.mode) or stat.S_ISBLK(resolved.mode):  # a copy would no longer be the device
            stop.answer(0)
        else:
            self._send(stop, resolved, self._shadow.writable_copy(resolved.path))

    def _create(self, stop: Stop) -> None:
        resolved = self._named(stop)
        self._send(stop, resolved, self._room_for(resolved))

    def _room_for(self, resolved: Resolved) -> str:
        if resolved.mode:
            raise refusal(errno.EEXIST)
        if self._keeps(resolved.path):
            return resolved.path
        return self._shadow.make_room(resolved.path)

    def _remove(self, stop: Stop) -> None:
        resolved = self._named(stop)
        self._shadow.check_movable(resolved.path)
        if self._keeps(resolved.path):
            self._send(stop, resolved, resolved.path)
        elif not resolved.mode:
            raise refusal(errno.ENOENT)
        else:
            is_folder = stop.call.action is Action.REMOVE_FOLDER or bool(stop.flags & _OF_A_FOLDER)
            self._shadow.remove(resolved.path, is_folder)
            stop.answer(0)

    def _rename(self, stop: Stop) -> None:
        old = self._named(stop)
        new = self._named(stop, is_second=True)
        self._shadow.check_movable(old.path)
        self._shadow.check_movable(new.path)
        if self._keeps(old.path) and self._keeps(new.path):
            self._send(stop, old, old.path)
            self._send(stop, new, new.path, is_second=True)
            return
        flags = ctypes.c_uint(stop.flags).value
        if flags & ~_NO_REPLACING:
            raise refusal(errno.EINVAL)  # as on a disk that cannot swap two names
        if not old.mode or (flags and new.mode):
            raise refusal(errno.EEXIST if old.mode else errno.ENOENT)
        if old.path != new.path:
            self._shadow.rename(old.path, new.path)
        stop.answer(0)

    def _link(self, stop: Stop) -> None:
        old = self._resolve(stop, follows_link=bool(stop.flags & _FOLLOWING))
        if old and not old.mode:
            raise refusal(errno.ENOENT)
        new = self._named(stop, is_second=True)
        place = self._room_for(new)
        if stat.S_ISDIR(old.mode) if old else self._holds_a_protected_file(stop):
            raise refusal(errno.EPERM)
        if old and not self._keeps(old.path) and not self._keeps(new.path) and self._shadow.origin_of(old.path):
            self._shadow.link(old.path, new.path)
            stop.answer(0)
            return
        if old:  # a link to the real file in a kept folder would be a way to write to it
            self._send(stop, old, old.path if self._keeps(old.path) else self._shadow.writable_copy(old.path))
        self._send(stop, new, place, is_second=True)

    def _use_socket(self, stop: Stop) -> None:
        addresses = addresses_in(stop)
        path = socket_path(addresses[0]) if len(addresses) == 1 else ""
        if not path:
            return
        resolved = self._paths.resolve(stop.thread, CURRENT_FOLDER, path, stop.call.follows_link)
        is_new = stop.call.action is Action.BIND
        if is_new and resolved.mode:
            raise refusal(errno.EADDRINUSE)
        place = self._room_for(resolved) if is_new else self._shadow.place_of(resolved.path)
        if place != resolved.path or not resolved.is_direct:
            if len(os.fsencode(place)) >= MAX_SOCKET_PATH:
                place = self._short_name_of(place)
            replace_address(stop, unix_address(place))

    def _short_name_of(self, place: str) -> str:
        """Return another name for a real path, through a descriptor of ours. A socket's name must be short."""
        folder, name = os.path.split(place)
        if folder not in self._open_folders:
            self._open_folders[folder] = os.open(folder, os.O_PATH)
        return f"/proc/{os.getpid()}/fd/{self._open_folders[folder]}/{name}"

    def close(self) -> None:
        while self._open_folders:
            os.close(self._open_folders.popitem()[1])


def _set_identity(stop: Stop, device: int, inode: int) -> None:
    """Put a device and an inode into the result of a call of the `stat` family."""
    result = stop.value("b")
    if stop.call is CALLS["statx"]:
        stop.write(result + 32, struct.pack("Q", inode))
        stop.write(result + 136, struct.pack("II", os.major(device), os.minor(device)))
    else:
        stop.write(result, struct.pack("QQ", device, inode))
