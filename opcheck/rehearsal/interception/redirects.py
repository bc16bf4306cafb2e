"""Decides, for each stopped call, whether it meets the real file or the shadow."""

import ctypes
import errno
import os
import socket
import stat
import struct
from typing import NamedTuple

from opcheck.rehearsal.interception.calls import CALLS, Action, SystemCall, by_number
from opcheck.rehearsal.interception.paths import CURRENT_FOLDER, Paths, Resolved
from opcheck.rehearsal.interception.shadow import Shadow, refusal
from opcheck.rehearsal.interception.stop import Stop

_NO_FOLLOWING, _OF_A_FOLDER, _FOLLOWING = 0x100, 0x200, 0x400  # flags of the calls whose names end in `at`
_NO_REPLACING = 1
_ONLY_READING = (Action.READ, Action.STAT, Action.ENTER, Action.TELL_FOLDER, Action.CONNECT)
_LOCAL_SOCKET = struct.pack("H", socket.AF_UNIX)
_MAX_SOCKET_ADDRESS = 110


class _Request(NamedTuple):
    """A stopped call, with its arguments by their letters."""

    stop: Stop
    call: SystemCall

    def value(self, letter: str, default: int = 0) -> int:
        position = self.call.arguments.find(letter)
        return default if position < 0 else self.stop.arguments[position]

    @property
    def flags(self) -> int:
        return self.value("f", os.O_CREAT | os.O_WRONLY | os.O_TRUNC if self.call is CALLS["creat"] else 0)

    def position_of_path(self, is_second: bool = False) -> int:
        return self.call.arguments.rfind("p") if is_second else self.call.arguments.find("p")

    def descriptor_before(self, position: int) -> int:
        """Return the descriptor that the path at this position counts from. With no path, it is the only one."""
        at = position - 1 if position >= 0 else 0
        return ctypes.c_int(self.stop.arguments[at]).value if self.call.arguments[at] == "d" else CURRENT_FOLDER


class Redirects:
    def __init__(self, shadow: Shadow) -> None:
        self._shadow, self._keeps, self._paths, self._calls = shadow, shadow.scope.keeps, Paths(shadow), by_number()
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
        }

    def handle(self, stop: Stop) -> None:
        """Change a call so that it cannot write to a protected file. Raise OSError to refuse it."""
        request = _Request(stop, self._calls[stop.number])
        action = request.call.action
        if request.call is CALLS["execve"] and not self._has_started:
            self._has_started = True
            self._shadow.clear()  # of the test that came before the job
        if self._shadow.is_blank and action in (Action.STAT, Action.READ):  # importing torch makes thousands of these
            return
        may_write = _writes(request.flags) if action is Action.OPEN else action not in _ONLY_READING
        if may_write:
            self._paths.forget()
        self._handlers[action](request)
        if may_write:
            self._paths.forget()

    def _resolve(self, request: _Request, is_second: bool = False, follows_link: bool | None = None) -> Resolved | None:
        """Return where a call's path leads, or None if it has only a descriptor."""
        position = request.position_of_path(is_second)
        text = request.stop.text(position) if position >= 0 else ""
        if not text:
            return None
        if follows_link is None:
            follows_link = request.call.follows_link and not request.flags & _NO_FOLLOWING
            follows_link |= text.endswith("/") and request.call.action in _ONLY_READING
        return self._paths.resolve(request.stop.thread, request.descriptor_before(position), text, follows_link)

    def _named(self, request: _Request, is_second: bool = False, follows_link: bool = False) -> Resolved:
        """Return where a path leads, for a call that must have one."""
        if resolved := self._resolve(request, is_second, follows_link):
            return resolved
        raise refusal(errno.ENOENT)

    def _held(self, request: _Request) -> str:
        """Return the real path behind the descriptor of a call that has no path."""
        return self._paths.held_by(request.stop.thread, request.descriptor_before(request.position_of_path()))

    def _holds_a_protected_file(self, request: _Request) -> bool:
        return (place := self._held(request)).startswith("/") and not self._keeps(place)

    def _send(self, request: _Request, resolved: Resolved, place: str, is_second: bool = False) -> None:
        if place != resolved.path or not resolved.is_direct:
            request.stop.replace(request.position_of_path(is_second), os.fsencode(place))

    def _read(self, request: _Request) -> None:
        if resolved := self._resolve(request):
            self._send(request, resolved, self._shadow.place_of(resolved.path))

    def _stat(self, request: _Request) -> None:
        """A folder keeps its identity in the shadow, or `rm -r` and `rmtree` would think that it was swapped."""
        if resolved := self._resolve(request):
            self._send(request, resolved, place := self._shadow.place_of(resolved.path))
        else:
            place = self._held(request)
        path = self._paths.as_the_job_sees(place)
        if path != place and (identity := self._shadow.identity_of(path)):
            request.stop.after_success = lambda: _set_identity(request, *identity)

    def _open(self, request: _Request) -> None:
        flags = request.flags
        must_be_new = bool(flags & os.O_CREAT and flags & os.O_EXCL)
        path, mode, _ = resolved = self._named(request, follows_link=not (must_be_new or flags & os.O_NOFOLLOW))
        if path == self._shadow.store:  # a walk through the shadow would come out at the top again
            raise refusal(errno.EACCES)
        if self._keeps(path):
            place = path
        elif not mode:
            if not flags & os.O_CREAT:
                raise refusal(errno.ENOENT)
            place = self._shadow.make_room(path)
        elif must_be_new:
            raise refusal(errno.EEXIST)
        elif stat.S_ISREG(mode) and _writes(flags & ~os.O_CREAT):
            if not os.access(self._shadow.place_of(path), os.W_OK):
                raise refusal(errno.EACCES)
            place = self._shadow.own(path, needs_content=not flags & os.O_TRUNC)
        elif flags & os.O_TMPFILE == os.O_TMPFILE:
            place = os.path.dirname(self._shadow.make_room(os.path.join(path, "#unnamed")))
        else:
            place = self._shadow.source_of(path)
        self._send(request, resolved, place)

    def _enter(self, request: _Request) -> None:
        resolved = self._named(request, follows_link=True)
        is_real = self._shadow.origin_of(resolved.path) == resolved.path
        self._send(request, resolved, resolved.path if is_real else self._shadow.source_of(resolved.path))

    def _tell_folder(self, request: _Request) -> None:
        place = self._paths.held_by(request.stop.thread, CURRENT_FOLDER)
        if (path := self._paths.as_the_job_sees(place)) != place and os.path.isdir(place):
            if len(name := os.fsencode(path) + b"\0") > request.value("n"):
                raise refusal(errno.ERANGE)
            request.stop.write(request.value("b"), name)
            request.stop.answer(len(name))

    def _edit(self, request: _Request) -> None:
        if not (resolved := self._resolve(request)):
            if self._holds_a_protected_file(request):  # it was opened for reading, so it is the real one
                request.stop.answer(0)
        elif self._keeps(resolved.path):
            self._send(request, resolved, resolved.path)
        else:
            self._send(request, resolved, self._shadow.own(resolved.path))

    def _create(self, request: _Request) -> None:
        resolved = self._named(request)
        self._send(request, resolved, self._room_for(resolved))

    def _room_for(self, resolved: Resolved) -> str:
        if resolved.mode:
            raise refusal(errno.EEXIST)
        return resolved.path if self._keeps(resolved.path) else self._shadow.make_room(resolved.path)

    def _remove(self, request: _Request) -> None:
        resolved = self._named(request)
        self._shadow.check_movable(resolved.path)
        if self._keeps(resolved.path):
            self._send(request, resolved, resolved.path)
        elif not resolved.mode:
            raise refusal(errno.ENOENT)
        else:
            is_folder = request.call.action is Action.REMOVE_FOLDER or bool(request.flags & _OF_A_FOLDER)
            self._shadow.remove(resolved.path, is_folder)
            request.stop.answer(0)

    def _rename(self, request: _Request) -> None:
        old, new = self._named(request), self._named(request, is_second=True)
        self._shadow.check_movable(old.path)
        self._shadow.check_movable(new.path)
        if self._keeps(old.path) and self._keeps(new.path):
            self._send(request, old, old.path)
            self._send(request, new, new.path, is_second=True)
            return
        flags = ctypes.c_uint(request.flags).value
        if flags & ~_NO_REPLACING:
            raise refusal(errno.EINVAL)  # as on a disk that cannot swap two names
        if not old.mode or (flags and new.mode):
            raise refusal(errno.EEXIST if old.mode else errno.ENOENT)
        if old.path != new.path:
            self._shadow.rename(old.path, new.path)
        request.stop.answer(0)

    def _link(self, request: _Request) -> None:
        old = self._resolve(request, follows_link=bool(request.flags & _FOLLOWING))
        if old and not old.mode:
            raise refusal(errno.ENOENT)
        new = self._named(request, is_second=True)
        place = self._room_for(new)
        if stat.S_ISDIR(old.mode) if old else self._holds_a_protected_file(request):
            raise refusal(errno.EPERM)
        if old and not self._keeps(old.path) and not self._keeps(new.path) and self._shadow.origin_of(old.path):
            self._shadow.link(old.path, new.path)
            request.stop.answer(0)
            return
        if old:  # a link to the real file in a kept folder would be a way to write to it
            self._send(request, old, old.path if self._keeps(old.path) else self._shadow.own(old.path))
        self._send(request, new, place, is_second=True)

    def _use_socket(self, request: _Request) -> None:
        stop, size = request.stop, ctypes.c_uint(request.value("n")).value
        address = stop.read(request.value("b"), min(size, _MAX_SOCKET_ADDRESS))
        text = os.fsdecode(address[len(_LOCAL_SOCKET) :].partition(b"\0")[0])
        if not address.startswith(_LOCAL_SOCKET) or not text:
            return
        resolved = self._paths.resolve(stop.thread, CURRENT_FOLDER, text, request.call.follows_link)
        is_new = request.call.action is Action.BIND
        if is_new and resolved.mode:
            raise refusal(errno.EADDRINUSE)
        place = self._room_for(resolved) if is_new else self._shadow.place_of(resolved.path)
        if place != resolved.path or not resolved.is_direct:
            if len(address := _LOCAL_SOCKET + os.fsencode(place)) >= _MAX_SOCKET_ADDRESS:
                address = _LOCAL_SOCKET + os.fsencode(self._short_name_of(place))
            stop.replace(request.call.arguments.index("b"), address)
            stop.replace(request.call.arguments.index("n"), len(address))

    def _short_name_of(self, place: str) -> str:
        """Return another name for a real path, through a descriptor of ours. A socket's name must be short."""
        folder, name = os.path.split(place)
        if folder not in self._open_folders:
            self._open_folders[folder] = os.open(folder, os.O_PATH)
        return f"/proc/{os.getpid()}/fd/{self._open_folders[folder]}/{name}"

    def close(self) -> None:
        while self._open_folders:
            os.close(self._open_folders.popitem()[1])


def _writes(flags: int) -> bool:
    return bool(flags & (os.O_ACCMODE | os.O_TRUNC | os.O_CREAT))


def _set_identity(request: _Request, device: int, inode: int) -> None:
    """Put a device and an inode into the result of a call of the `stat` family."""
    result = request.value("b")
    if request.call is CALLS["statx"]:
        request.stop.write(result + 32, struct.pack("Q", inode))
        request.stop.write(result + 136, struct.pack("II", os.major(device), os.minor(device)))
    else:
        request.stop.write(result, struct.pack("QQ", device, inode))
