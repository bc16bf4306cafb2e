"""Linux's system calls that name a file, reach another process, or change the machine.

A test holds the numbers against the kernel's own headers.
"""

import functools
import platform
from enum import Enum, auto
from typing import NamedTuple

PROCESSORS = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}  # each with the number by which a filter knows it


class Action(Enum):
    """What a call does."""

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
    LISTEN = auto()
    CONNECT = auto()
    SEND = auto()  # it may name an address, as a datagram does
    SIGNAL = auto()
    HIDE = auto()  # it would get round the others, so the job is told that this Linux lacks it
    FORBID = auto()  # it changes the whole machine


class SystemCall(NamedTuple):
    """One call. `arguments` has a letter for each argument, up to the last that matters.

    `p` is a path, `d` is the descriptor that the next path counts from or that stands for a path, `f` holds flags,
    `b` is a buffer for the result, `a` is a socket's address, `m` is a list of messages, `n` is a size or a count,
    `s` is a signal, and `.` is anything else.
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
    "ioctl": SystemCall(16, 29, Action.EDIT, "d"),  # only the requests that edit a file are stopped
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
    "bind": SystemCall(49, 200, Action.BIND, ".an", False),
    "listen": SystemCall(50, 201, Action.LISTEN),
    "connect": SystemCall(42, 203, Action.CONNECT, ".an"),
    "sendto": SystemCall(44, 206, Action.SEND, "....an"),
    "sendmsg": SystemCall(46, 211, Action.SEND, ".m"),
    "sendmmsg": SystemCall(307, 269, Action.SEND, ".mn"),
    "kill": SystemCall(62, 129, Action.SIGNAL, ".s"),
    "rt_sigqueueinfo": SystemCall(129, 138, Action.SIGNAL, ".s"),
    "pidfd_send_signal": SystemCall(424, 424, Action.SIGNAL, "ds"),
    "reboot": SystemCall(169, 142, Action.FORBID),
    "swapoff": SystemCall(168, 225, Action.FORBID),
    "init_module": SystemCall(175, 105, Action.FORBID),
    "finit_module": SystemCall(313, 273, Action.FORBID),
    "delete_module": SystemCall(176, 106, Action.FORBID),
    "sethostname": SystemCall(170, 161, Action.FORBID),
    "settimeofday": SystemCall(164, 170, Action.FORBID),
    "clock_settime": SystemCall(227, 112, Action.FORBID),
    "pivot_root": SystemCall(155, 41, Action.HIDE),
    "chroot": SystemCall(161, 51, Action.HIDE),
    "acct": SystemCall(163, 89, Action.HIDE),
    "mount": SystemCall(165, 40, Action.HIDE),
    "umount2": SystemCall(166, 39, Action.HIDE),
    "swapon": SystemCall(167, 224, Action.HIDE),
    "open_by_handle_at": SystemCall(304, 265, Action.HIDE),
    "setns": SystemCall(308, 268, Action.HIDE),
    "io_uring_setup": SystemCall(425, 425, Action.HIDE),
    "open_tree": SystemCall(428, 428, Action.HIDE),
    "move_mount": SystemCall(429, 429, Action.HIDE),
    "openat2": SystemCall(437, 437, Action.HIDE),
    "mount_setattr": SystemCall(442, 442, Action.HIDE),
}


@functools.cache
def by_number() -> dict[int, SystemCall]:
    """Return this processor's calls."""
    numbers = ((getattr(call, platform.machine()), call) for call in CALLS.values())
    return {number: call for number, call in numbers if number is not None}
