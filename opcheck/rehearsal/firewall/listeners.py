"""Finds the sockets on this machine that a connection would reach. A socket is known by its inode."""

import contextlib
import ipaddress
import os
import socket
import struct
from collections.abc import Iterator

from opcheck.rehearsal.firewall.allowed import Server, normal_host

_LISTENING = "0A"  # the state of a TCP socket in /proc
_ANY_PORT = 9


def is_on_this_machine(address: str) -> bool:
    """Return whether an IP address is one of this machine's."""
    parsed = ipaddress.ip_address(address)
    if parsed.is_loopback or parsed.is_unspecified:
        return True
    family = socket.AF_INET if parsed.version == 4 else socket.AF_INET6
    with contextlib.suppress(OSError), socket.socket(family, socket.SOCK_DGRAM) as probe:
        probe.connect((address, _ANY_PORT))  # this only chooses a route, and sends nothing
        return normal_host(probe.getsockname()[0]) == address
    return False


def listeners_at(thread: int, server: Server, protocol: str) -> set[int]:
    """Return the `tcp` or `udp` sockets that a thread reaches at an address of this machine."""
    bound: dict[str, set[int]] = {}
    for host, port, inode in _bound_sockets(thread, protocol):
        if port == server.port:
            bound.setdefault(host, set()).add(inode)
    if ":" in server.host:
        candidates = ["::1" if server.host == "::" else server.host, "::"]
    else:
        candidates = ["127.0.0.1" if server.host == "0.0.0.0" else server.host, "0.0.0.0", "::"]
    return next((bound[host] for host in candidates if host in bound), set())


def abstract_sockets(thread: int, name: str) -> set[int]:
    """Return the Unix sockets that have this name and no path."""
    with open(f"/proc/{thread}/net/unix", "rb") as lines:
        rows = (os.fsdecode(line).rstrip("\n").split(maxsplit=7) for line in lines)
        return {int(row[6]) for row in rows if row[7:] == [name]}


def _bound_sockets(thread: int, protocol: str) -> Iterator[tuple[str, int, int]]:
    """Yield the address, the port and the inode of each socket that waits for a peer."""
    for table in (protocol, f"{protocol}6"):
        with contextlib.suppress(FileNotFoundError), open(f"/proc/{thread}/net/{table}") as lines:
            next(lines, "")  # the heading
            for row in map(str.split, lines):
                if protocol == "udp" or row[3] == _LISTENING:
                    host, _, port = row[1].partition(":")
                    yield _address_in(host), int(port, 16), int(row[9])


def _address_in(digits: str) -> str:
    """Return the IP address that /proc shows as 32-bit words in the processor's byte order."""
    words = [int(digits[start : start + 8], 16) for start in range(0, len(digits), 8)]
    return normal_host(str(ipaddress.ip_address(struct.pack(f"{len(words)}I", *words))))
