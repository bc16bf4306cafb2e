"""A thread of the job that is stopped at a system call: its registers and its memory."""

import ctypes
import errno
import os
import platform
from collections.abc import Callable
from typing import NamedTuple

from opcheck.rehearsal import system

_GET_REGISTERS, _SET_REGISTERS = 0x4204, 0x4205
_GENERAL_REGISTERS, _ARM_CALL_NUMBER = 1, 0x404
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
        self.thread, self._at = thread, _BY_PROCESSOR[platform.machine()]
        self._registers = (ctypes.c_int64 * self._at.total)()
        self._transfer(_GET_REGISTERS, _GENERAL_REGISTERS, self._registers)
        self.number: int = self._registers[self._at.number]
        self.arguments: list[int] = [self._registers[index] for index in self._at.arguments]
        self.after_success: Callable[[], None] | None = None
        self._replaced: list[int] = []
        self._free = self._registers[self._at.stack] - _RED_ZONE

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

    def replace(self, position: int, value: bytes | int) -> None:
        """Give the call another argument. Bytes are put on the free part of the thread's stack."""
        if isinstance(value, bytes):
            self._free = (self._free - len(value) - 1) & ~15
            self.write(self._free, value + b"\0")
            value = self._free
        self._registers[self._at.arguments[position]] = value
        self._replaced.append(position)
        self._transfer(_SET_REGISTERS, _GENERAL_REGISTERS, self._registers)

    def answer(self, result: int) -> None:
        """Skip the call, and give it this result. An error is a negative number."""
        self.after_success = None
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
        if self.after_success and result >= 0:
            self.after_success()

    def _restore_arguments(self) -> None:
        while self._replaced:
            position = self._replaced.pop()
            self._registers[self._at.arguments[position]] = self.arguments[position]

    def _transfer(self, request: int, kind: int, values: "ctypes.Array[ctypes.c_int64] | ctypes.c_int") -> None:
        span = (ctypes.c_size_t * 2)(ctypes.addressof(values), ctypes.sizeof(values))
        system.call("ptrace", request, self.thread, kind, span)
