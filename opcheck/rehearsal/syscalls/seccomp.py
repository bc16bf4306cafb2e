"""The seccomp filter that has the kernel stop a job at its system calls."""

import ctypes
import errno
import platform
import struct

from opcheck.rehearsal import system
from opcheck.rehearsal.syscalls.stop import WRITING_FLAGS
from opcheck.rehearsal.syscalls.table import CALLS, PROCESSORS, Action, SystemCall, by_number

_NEWEST_KNOWN = 450  # a later call may do anything, so the job is told that this Linux lacks it
_EDITING_REQUESTS = (0x40086602, 0x401C5820)  # these ioctls set a file's flags, as `chattr` does
_ALWAYS_STOPPED = (Action.BIND, Action.LISTEN, Action.CONNECT, Action.SEND, Action.SIGNAL)

# A filter is a program in classic BPF, which reads a call's number, its processor and its arguments.
_LOAD, _IF_EQUAL, _IF_ABOVE, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x25, 0x45, 0x06
_NUMBER_AT = 0
_PROCESSOR_AT = 4
_ARGUMENTS_AT = 16
_ALLOW = 0x7FFF0000
_STOP = 0x7FF00000
_FAIL = 0x00050000
_SET_NO_NEW_PRIVILEGES = 38
_SET_SECCOMP = 22
_FILTER_MODE = 2
Instruction = tuple[int, int, int, int]  # what to do, how far to jump if true, how far if false, and a value


def install_filter(stops_at_every_path: bool) -> None:
    """Have the kernel stop this process, and all that it starts. That cannot be undone."""
    program = _program(stops_at_every_path)
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *instruction) for instruction in program))
    system.call("prctl", _SET_NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    system.call("prctl", _SET_SECCOMP, _FILTER_MODE, struct.pack("HP", len(program), ctypes.addressof(code)), 0, 0)


def _program(stops_at_every_path: bool) -> list[Instruction]:
    program = [_load(_PROCESSOR_AT), (_IF_EQUAL, 1, 0, PROCESSORS[platform.machine()]), _return(_FAIL | errno.ENOSYS)]
    program += [_load(_NUMBER_AT), (_IF_ABOVE, 0, 1, _NEWEST_KNOWN), _return(_FAIL | errno.ENOSYS)]
    for number, call in by_number().items():
        if steps := _steps_for(call, stops_at_every_path):
            program += [(_IF_EQUAL, 0, len(steps), number), *steps]
    return [*program, _return(_ALLOW)]


def _steps_for(call: SystemCall, stops_at_every_path: bool) -> list[Instruction]:
    """Return the instructions that decide on one call, or none if it always runs."""
    if call.action is Action.HIDE:
        return [_return(_FAIL | errno.ENOSYS)]
    if call.action is Action.FORBID:
        return [_return(_FAIL | errno.EPERM)]
    if call is CALLS["sendto"]:  # `send` is this call with no address
        return _stop_if(call.arguments.index("n"), [(_IF_ABOVE, 0)])
    if call.action in _ALWAYS_STOPPED or call is CALLS["creat"]:
        return [_return(_STOP)]
    if not stops_at_every_path:
        is_open = call.action is Action.OPEN
        if not is_open:
            return []
        return _stop_if(call.arguments.index("f"), [(_IF_ANY_BIT, WRITING_FLAGS)])
    if call is CALLS["ioctl"]:
        return _stop_if(1, [(_IF_EQUAL, request) for request in _EDITING_REQUESTS])
    return [_return(_STOP)]


def _stop_if(position: int, tests: list[tuple[int, int]]) -> list[Instruction]:
    """Return the instructions that stop a call if the argument at this position passes any of the tests."""
    steps = [_load(_ARGUMENTS_AT + 8 * position)]
    for test, value in tests:
        steps += [(test, 0, 1, value), _return(_STOP)]
    return [*steps, _return(_ALLOW)]


def _load(offset: int) -> Instruction:
    return _LOAD, 0, 0, offset


def _return(answer: int) -> Instruction:
    return _RETURN, 0, 0, answer
