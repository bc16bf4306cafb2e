"""Reads and replaces the socket addresses of a stopped call. An address is the bytes of a C `sockaddr`."""

import ctypes
import os
import socket
import struct

from opcheck.rehearsal.syscalls.stop import Stop

MAX_SOCKET_PATH = 108
_MAX_ADDRESS = 128
_MAX_MESSAGES = 1024  # Linux sends no more in one call
_FAMILY = struct.Struct("H")
_MESSAGE_NAME = struct.Struct("PI")  # a `msghdr` starts with the place and the size of its address
_MESSAGE_SIZE, _LISTED_MESSAGE_SIZE = 56, 64  # of a `msghdr` and of an `mmsghdr`


def addresses_in(stop: Stop) -> list[bytes]:
    """Return the addresses that a call names. Data for a connected socket has none."""
    if "a" in stop.call.arguments:
        spans = [(stop.value("a"), ctypes.c_uint(stop.value("n")).value)]
    else:
        count = min(ctypes.c_uint(stop.value("n", default=1)).value, _MAX_MESSAGES)
        starts = (stop.value("m") + index * _LISTED_MESSAGE_SIZE for index in range(count))
        spans = [_MESSAGE_NAME.unpack_from(stop.read(start, _MESSAGE_SIZE)) for start in starts]
    return [stop.read(start, min(size, _MAX_ADDRESS)) for start, size in spans if start and size >= _FAMILY.size]


def replace_address(stop: Stop, address: bytes) -> None:
    """Give a call another address. A call that sends a list of messages stays as it is."""
    letters = stop.call.arguments
    if "a" in letters:
        stop.replace(letters.index("a"), address)
        stop.replace(letters.index("n"), len(address))
    elif "n" not in letters:
        message = bytearray(stop.read(stop.value("m"), _MESSAGE_SIZE))
        _MESSAGE_NAME.pack_into(message, 0, stop.push(address), len(address))
        stop.replace(letters.index("m"), bytes(message))


def family_of(address: bytes) -> int:
    """Return an address's family, such as `AF_INET`."""
    return int(_FAMILY.unpack_from(address)[0])


def socket_path(address: bytes) -> str:
    """Return the path of a Unix socket, or nothing for any other address."""
    if family_of(address) != socket.AF_UNIX:
        return ""
    return os.fsdecode(address[_FAMILY.size :].partition(b"\0")[0])


def abstract_name(address: bytes) -> str:
    """Return the name of a Unix socket that has no path, as /proc shows it: with `@` for each zero byte."""
    return os.fsdecode(address[_FAMILY.size :].replace(b"\0", b"@"))


def unix_address(path: str) -> bytes:
    """Return the address of the Unix socket with this path."""
    return _FAMILY.pack(socket.AF_UNIX) + os.fsencode(path)
