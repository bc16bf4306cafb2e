"""Linux's system calls that name or change a file, and the filter that stops a job at each of them.

A test holds the numbers against the kernel's own headers.
"""

import ctypes
import errno
import platform
import struct
from enum import Enum, auto
from typing import NamedTuple

from opcheck.rehearsal import system

PROCESSORS = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}  # each with the number by which a filter knows it


class Action(Enum):
    """What a call does with its path."""

    READ = auto()
    STAT = auto()
    OPEN = auto()
    ENTER = auto()
    TELL_FOLDER = auto()
    EDIT = auto()  # it changes a file that exists
    CREATE = auto()
    REMOVE_FILE = auto()
    REMOVE_FOLDER = auto()
    RENAME = auto()
    LINK = auto()
    BIND = auto()
    CONNECT = auto()
    REFUSE = auto()  # it would get round the others


class SystemCall(NamedTuple):
    """One call. `arguments` has a letter for each argument, up to the last that matters.

    `p` is a path, `d` is the descriptor that the next path counts from or that stands for a path, `f` holds flags,
    `b` is a buffer for the result, `n` is a size, and `.` is anything else.
    """

    x86_64: int
    aarch64: int | None
    action: Action
    arguments: str = ""
    follows_link: bool = True  # at the end of its path, unless its flags say otherwise


CALLS = {
    "open": SystemCall(2, None, Action.OPEN, "pf"),
    "creat": SystemCall(85, None, Action.OPEN, "p"),
    "openat": SystemCall(257, 56, Action.OPEN, "dpf"),
    "stat": SystemCall(4, None, Action.STAT, "pb"),
    "fstat": SystemCall(5, 80, Action.STAT, "db"),
    "lstat": SystemCall(6, None, Action.STAT, "pb", False),
    "newfstatat": SystemCall(262, 79, Action.STAT, "dpbf"),
    "statx": SystemCall(332, 291, Action.STAT, "dpf.b"),
    "access": SystemCall(21, None, Action.READ, "p"),
    "faccessat": SystemCall(269, 48, Action.READ, "dp"),
    "faccessat2": SystemCall(439, 439, Action.READ, "dp.f"),
    "readlink": SystemCall(89, None, Action.READ, "p", False),
    "readlinkat": SystemCall(267, 78, Action.READ, "dp", False),
    "execve": SystemCall(59, 221, Action.READ, "p"),
    "execveat": SystemCall(322, 281, Action.READ, "dp..f"),
    "statfs": SystemCall(137, 43, Action.READ, "p"),
    "getxattr": SystemCall(191, 8, Action.READ, "p"),
    "lgetxattr": SystemCall(192, 9, Action.READ, "p", False),
    "listxattr": SystemCall(194, 11, Action.READ, "p"),
    "llistxattr": SystemCall(195, 12, Action.READ, "p", False),
    "inotify_add_watch": SystemCall(254, 27, Action.READ, ".p"),
    "chdir": SystemCall(80, 49, Action.ENTER, "p"),
    "getcwd": SystemCall(79, 17, Action.TELL_FOLDER, "bn"),
    "truncate": SystemCall(76, 45, Action.EDIT, "p"),
    "chmod": SystemCall(90, None, Action.EDIT, "p"),
    "fchmod": SystemCall(91, 52, Action.EDIT, "d"),
    "fchmodat": SystemCall(268, 53, Action.EDIT, "dp"),
    "chown": SystemCall(92, None, Action.EDIT, "p"),
    "fchown": SystemCall(93, 55, Action.EDIT, "d"),
    "lchown": SystemCall(94, None, Action.EDIT, "p", False),
    "fchownat": SystemCall(260, 54, Action.EDIT, "dp..f"),
    "utime": SystemCall(132, None, Action.EDIT, "p"),
    "utimes": SystemCall(235, None, Action.EDIT, "p"),
    "futimesat": SystemCall(261, None, Action.EDIT, "dp"),
    "utimensat": SystemCall(280, 88, Action.EDIT, "dp.f"),
    "setxattr": SystemCall(188, 5, Action.EDIT, "p"),
    "lsetxattr": SystemCall(189, 6, Action.EDIT, "p", False),
    "fsetxattr": SystemCall(190, 7, Action.EDIT, "d"),
    "removexattr": SystemCall(197, 14, Action.EDIT, "p"),
    "lremovexattr": SystemCall(198, 15, Action.EDIT, "p", False),
    "fremovexattr": SystemCall(199, 16, Action.EDIT, "d"),
    "ioctl": SystemCall(16, 29, Action.EDIT, "d"),  # only the requests in `_EDITING_REQUESTS` are stopped
    "mkdir": SystemCall(83, None, Action.CREATE, "p", False),
    "mkdirat": SystemCall(258, 34, Action.CREATE, "dp", False),
    "mknod": SystemCall(133, None, Action.CREATE, "p", False),
    "mknodat": SystemCall(259, 33, Action.CREATE, "dp", False),
    "symlink": SystemCall(88, None, Action.CREATE, ".p", False),
    "symlinkat": SystemCall(266, 36, Action.CREATE, ".dp", False),
    "unlink": SystemCall(87, None, Action.REMOVE_FILE, "p", False),
    "unlinkat": SystemCall(263, 35, Action.REMOVE_FILE, "dpf", False),
    "rmdir": SystemCall(84, None, Action.REMOVE_FOLDER, "p", False),
    "rename": SystemCall(82, None, Action.RENAME, "pp", False),
    "renameat": SystemCall(264, 38, Action.RENAME, "dpdp", False),
    "renameat2": SystemCall(316, 276, Action.RENAME, "dpdpf", False),
    "link": SystemCall(86, None, Action.LINK, "pp", False),
    "linkat": SystemCall(265, 37, Action.LINK, "dpdpf", False),
    "bind": SystemCall(49, 200, Action.BIND, ".bn", False),
    "connect": SystemCall(42, 203, Action.CONNECT, ".bn"),
    "pivot_root": SystemCall(155, 41, Action.REFUSE),
    "chroot": SystemCall(161, 51, Action.REFUSE),
    "acct": SystemCall(163, 89, Action.REFUSE),
    "mount": SystemCall(165, 40, Action.REFUSE),
    "umount2": SystemCall(166, 39, Action.REFUSE),
    "swapon": SystemCall(167, 224, Action.REFUSE),
    "open_by_handle_at": SystemCall(304, 265, Action.REFUSE),
    "setns": SystemCall(308, 268, Action.REFUSE),
    "io_uring_setup": SystemCall(425, 425, Action.REFUSE),
    "open_tree": SystemCall(428, 428, Action.REFUSE),
    "move_mount": SystemCall(429, 429, Action.REFUSE),
    "openat2": SystemCall(437, 437, Action.REFUSE),
    "mount_setattr": SystemCall(442, 442, Action.REFUSE),
}
_NEWEST_KNOWN = 450  # a later call may do anything, so the job is told that this Linux lacks it
_EDITING_REQUESTS = (0x40086602, 0x401C5820)  # these set a file's flags, as `chattr` does

# A filter is a program in classic BPF, which reads a call's number, its processor and its arguments.
_LOAD, _IF_EQUAL, _IF_ABOVE, _RETURN = 0x20, 0x15, 0x25, 0x06
_NUMBER_AT, _PROCESSOR_AT, _SECOND_ARGUMENT_AT = 0, 4, 24
_ALLOW, _STOP, _LACKING = 0x7FFF0000, 0x7FF00000, 0x00050000 | errno.ENOSYS
_SET_NO_NEW_PRIVILEGES, _SET_SECCOMP, _FILTER_MODE = 38, 22, 2
Instruction = tuple[int, int, int, int]  # what to do, how far to jump if true, how far if false, and a value


def by_number() -> dict[int, SystemCall]:
    """Return this processor's calls."""
    numbers = ((getattr(call, platform.machine()), call) for call in CALLS.values())
    return {number: call for number, call in numbers if number is not None}


def install_filter() -> None:
    """Have the kernel stop this process, and all that it starts, at each of the calls. It cannot be undone."""
    code = b"".join(struct.pack("HBBI", *instruction) for instruction in _filter())
    held = ctypes.create_string_buffer(code)
    system.call("prctl", _SET_NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    system.call("prctl", _SET_SECCOMP, _FILTER_MODE, struct.pack("HP", len(code) // 8, ctypes.addressof(held)), 0, 0)


def _filter() -> list[Instruction]:
    def answer_if(test: int, value: int, answer: int) -> list[Instruction]:
        return [(test, 0, 1, value), (_RETURN, 0, 0, answer)]

    program = [(_LOAD, 0, 0, _PROCESSOR_AT), (_IF_EQUAL, 1, 0, PROCESSORS[platform.machine()])]
    program += [(_RETURN, 0, 0, _LACKING), (_LOAD, 0, 0, _NUMBER_AT), *answer_if(_IF_ABOVE, _NEWEST_KNOWN, _LACKING)]
    ioctl = getattr(CALLS["ioctl"], platform.machine())
    for number, call in by_number().items():
        if number != ioctl:
            program += answer_if(_IF_EQUAL, number, _LACKING if call.action is Action.REFUSE else _STOP)
    program += [(_IF_EQUAL, 1, 0, ioctl), (_RETURN, 0, 0, _ALLOW), (_LOAD, 0, 0, _SECOND_ARGUMENT_AT)]
    for request in _EDITING_REQUESTS:
        program += answer_if(_IF_EQUAL, request, _STOP)
    return [*program, (_RETURN, 0, 0, _ALLOW)]
