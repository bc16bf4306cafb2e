"""A thread of the job that is stopped at a system call: its registers and its memory."""

import ctypes
import errno
import os
import platform
from collections.abc import Callable
from typing import NamedTuple

from opcheck.rehearsal import system
from opcheck.rehearsal.syscalls.table import CALLS, Action, by_number

CURRENT_FOLDER = -100  # in place of a descriptor
WRITING_FLAGS = os.O_ACCMODE | os.O_TRUNC | os.O_CREAT
_GET_REGISTERS = 0x4204
_SET_REGISTERS = 0x4205
_GENERAL_REGISTERS = 1
_ARM_CALL_NUMBER = 0x404
_RED_ZONE = 128  # bytes beneath the stack pointer that a function may still use
_MAX_PATH = 4096


class _Registers(NamedTuple):
    """Where a processor keeps the parts of a call, among its general registers."""

    total: int
    number: int
    arguments: tuple[int, ...]
    result: int
    stack: int


_BY_PROCESSOR = {
    "x86_64": _Registers(27, number=15, arguments=(14, 13, 12, 7, 9, 8), result=10, stack=19),
    "aarch64": _Registers(34, number=8, arguments=(0, 1, 2, 3, 4, 5), result=0, stack=31),
}


class Stop:
    """A call that has not run yet. It runs as it is, unless an argument is replaced or an answer is given."""

    def __init__(self, thread: int) -> None:
        self.thread = thread
        self._at = _BY_PROCESSOR[platform.machine()]
        self._registers = (ctypes.c_int64 * self._at.total)()
        self._transfer(_GET_REGISTERS, _GENERAL_REGISTERS, self._registers)
        self.call = by_number()[self._registers[self._at.number]]
        self.arguments: list[int] = [self._registers[index] for index in self._at.arguments]
        self.after_success: list[Callable[[], None]] = []
        self.is_answered = False
        self._replaced: list[int] = []
        self._free = self._registers[self._at.stack] - _RED_ZONE

    def value(self, letter: str, default: int = 0) -> int:
        """Return the argument that has this letter in the table of calls."""
        position = self.call.arguments.find(letter)
        return default if position < 0 else self.arguments[position]

    def integer(self, position: int) -> int:
        """Return an argument that is a C `int`. The upper half of its register may hold anything."""
        return ctypes.c_int(self.arguments[position]).value

    @property
    def flags(self) -> int:
        if self.call is CALLS["creat"]:
            return os.O_CREAT | os.O_WRONLY | os.O_TRUNC
        return self.value("f")

    @property
    def opens_for_writing(self) -> bool:
        return self.call.action is Action.OPEN and bool(self.flags & WRITING_FLAGS)

    def position_of_path(self, is_second: bool = False) -> int:
        """Return the position of the call's first or second path, or -1 if it has none."""
        if is_second:
            return self.call.arguments.rfind("p")
        return self.call.arguments.find("p")

    def descriptor_before(self, position: int) -> int:
        """Return the descriptor that the path at this position counts from. With no path, it is the only one."""
        index = max(position - 1, 0)
        if self.call.arguments[index] == "d":
            return self.integer(index)
        return CURRENT_FOLDER

    def read(self, address: int, size: int) -> bytes:
        """Return bytes of the thread's memory. There are fewer than `size` if its memory ends there."""
        descriptor = os.open(f"/proc/{self.thread}/mem", os.O_RDONLY)
        try:
            return os.pread(descriptor, size, address)
        finally:
            os.close(descriptor)

    def write(self, address: int, data: bytes) -> None:
        descriptor = os.open(f"/proc/{self.thread}/mem", os.O_WRONLY)
        try:
            if os.pwrite(descriptor, data, address) != len(data):
                raise OSError(errno.EFAULT, "its memory ends there")
        finally:
            os.close(descriptor)

    def text(self, position: int) -> str:
        """Return the argument at this position as a path. A null pointer gives an empty one."""
        if not self.arguments[position]:
            return ""
        text, end, _ = self.read(self.arguments[position], _MAX_PATH).partition(b"\0")
        if not end:
            raise OSError(errno.ENAMETOOLONG, "the path has no end")
        return os.fsdecode(text)

    def push(self, data: bytes) -> int:
        """Put bytes on the free part of the thread's stack, and return their address."""
        self._free = (self._free - len(data) - 1) & ~15
        self.write(self._free, data + b"\0")
        return self._free

    def replace(self, position: int, value: bytes | int) -> None:
        """Give the call another argument."""
        if isinstance(value, bytes):
            value = self.push(value)
        self._registers[self._at.arguments[position]] = value
        self._replaced.append(position)
        self._transfer(_SET_REGISTERS, _GENERAL_REGISTERS, self._registers)

    def answer(self, result: int) -> None:
        """Skip the call, and give it this result. An error is a negative number."""
        self.is_answered = True
        self.after_success.clear()
        self._restore_arguments()
        self._registers[self._at.result] = result
        if platform.machine() == "aarch64":
            self._transfer(_SET_REGISTERS, _ARM_CALL_NUMBER, ctypes.c_int(-1))
        else:
            self._registers[self._at.number] = -1
        self._transfer(_SET_REGISTERS, _GENERAL_REGISTERS, self._registers)

    @property
    def needs_finishing(self) -> bool:
        """Return whether the thread must stop again when the call returns."""
        return bool(self._replaced or self.after_success)

    def finish(self) -> None:
        """Put back the arguments after the call has run, since its caller expects to find them unchanged."""
        self._transfer(_GET_REGISTERS, _GENERAL_REGISTERS, self._registers)
        result = self._registers[self._at.result]
        self._restore_arguments()
        self._registers[self._at.result] = result
        self._transfer(_SET_REGISTERS, _GENERAL_REGISTERS, self._registers)
        if result >= 0:
            for action in self.after_success:
                action()

    def _restore_arguments(self) -> None:
        while self._replaced:
            position = self._replaced.pop()
            self._registers[self._at.arguments[position]] = self.arguments[position]

    def _transfer(self, request: int, kind: int, values: "ctypes.Array[ctypes.c_int64] | ctypes.c_int") -> None:
        span = (ctypes.c_size_t * 2)(ctypes.addressof(values), ctypes.sizeof(values))
        system.call("ptrace", request, self.thread, kind, span)
