"""`python confined.py LIMITS COMMAND...` runs a command as it would run on a stricter machine.

LIMITS has commas between these words:
- `no-mounts` refuses namespaces and mounts, as Docker's default seccomp profile does.
- `no-ptrace` refuses ptrace.
- `user` gives up root.
"""

import ctypes
import errno
import importlib.util
import os
import platform
import stat
import struct
import sys
from pathlib import Path

USER = 54321
NUMBERS = {
    "x86_64": {"no-mounts": (165, 272, 308), "no-ptrace": (101,)},
    "aarch64": {"no-mounts": (40, 97, 268), "no-ptrace": (117,)},
}
libc = ctypes.CDLL(None, use_errno=True)


def call(function, *arguments):
    if getattr(libc, function)(*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments)):
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")


def refuse(numbers):
    program = [(0x20, 0, 0, 0)]
    for number in numbers:
        program += [(0x15, 0, 1, number), (0x06, 0, 0, 0x50000 | errno.EPERM)]
    program.append((0x06, 0, 0, 0x7FFF0000))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *one) for one in program))
    call("prctl", 38, 1, 0, 0, 0)
    call("prctl", 22, 2, struct.pack("HP", len(program), ctypes.addressof(code)), 0, 0)


def open_the_way_to(paths):
    """Python and the test's folder may be beneath folders that only root can enter. Only this process sees others."""
    here = os.getcwd()
    call("unshare", 0x20000)
    call("mount", None, b"/", None, 2**14 | 2**18, None)
    steps = sorted({step for path in paths for step in (Path(path).resolve(), *Path(path).resolve().parents)})
    for closed in (step for step in steps if step.stat().st_uid != USER and not step.stat().st_mode & 1):
        inner = {step: os.open(step, os.O_PATH) for step in steps if step.parent == closed}
        call("mount", b"tmpfs", bytes(closed), b"tmpfs", 0, b"mode=755")
        for step, descriptor in inner.items():
            step.mkdir()
            call("mount", f"/proc/self/fd/{descriptor}".encode(), bytes(step), None, 2**12 | 2**14, None)
    os.chdir(here)


def confine(words):
    limits = words.split(",")
    if "user" in limits and os.geteuid() == 0:
        checkout = Path(importlib.util.find_spec("opcheck").origin).parents[1]
        open_the_way_to([sys.prefix, sys.base_prefix, checkout, os.getcwd()])
        for pipe in (stream for stream in (0, 1, 2) if stat.S_ISFIFO(os.fstat(stream).st_mode)):
            os.fchown(pipe, USER, USER)
        os.setgroups([])
        os.setresgid(USER, USER, USER)
        os.setresuid(USER, USER, USER)
        call("prctl", 4, 1, 0, 0, 0)  # it may be traced again, as after an exec
    refuse([number for limit in limits for number in NUMBERS[platform.machine()].get(limit, ())])


if __name__ == "__main__":
    confine(sys.argv[1])
    os.execvp(sys.argv[2], sys.argv[2:])
