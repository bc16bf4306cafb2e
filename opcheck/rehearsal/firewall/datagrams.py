"""Catches what a job sends on a connected UDP socket.

Programs connect such a socket only to learn their own IP address, and so does `getaddrinfo`. That sends nothing, and
must work. So the socket is connected to a socket of the command's, and only a datagram that arrives there is refused.
"""

import contextlib
import errno
import socket
import struct
from collections.abc import Iterator

from opcheck.rehearsal.firewall.allowed import Server
from opcheck.rehearsal.syscalls.sockets import family_of
from opcheck.rehearsal.system import refusal

_MAX_SINKS = 256
_PORT = slice(2, 4)
_HOST = {socket.AF_INET: slice(4, 8), socket.AF_INET6: slice(8, 24)}


def server_at(address: bytes) -> tuple[str, int]:
    """Return the IP address and the port in a `sockaddr`."""
    family = socket.AddressFamily(family_of(address))
    if len(address) < _HOST[family].stop:
        raise refusal(errno.EINVAL)
    return socket.inet_ntop(family, address[_HOST[family]]), int.from_bytes(address[_PORT], "big")


class DatagramSinks:
    def __init__(self) -> None:
        self._sinks: dict[tuple[Server, int], tuple[socket.socket, str]] = {}

    def address_for(self, address: bytes, server: Server, program: str) -> bytes:
        """Return the address of a sink that stands for a server. A route to either has the same source address."""
        family = socket.AddressFamily(family_of(address))
        if (server, family) not in self._sinks:
            self._sinks[server, family] = self._new_sink(family, address), program
        sink, _ = self._sinks[server, family]
        host, port = sink.getsockname()[:2]
        replaced = bytearray(address)
        replaced[_PORT] = struct.pack("!H", port)
        replaced[_HOST[family]] = socket.inet_pton(family, host.partition("%")[0])
        return bytes(replaced)

    def _new_sink(self, family: socket.AddressFamily, address: bytes) -> socket.socket:
        if len(self._sinks) >= _MAX_SINKS:
            raise refusal(errno.EACCES)
        with socket.socket(family, socket.SOCK_DGRAM) as probe:
            probe.connect(server_at(address))
            source, _, *scope = probe.getsockname()
        sink = socket.socket(family, socket.SOCK_DGRAM)
        sink.bind((source, 0, *scope))
        return sink

    def used(self) -> Iterator[tuple[Server, str]]:
        """Yield each server that was sent a datagram, with the program that connected to it."""
        for (server, _), (sink, program) in self._sinks.items():
            with contextlib.suppress(BlockingIOError):
                sink.recv(1, socket.MSG_DONTWAIT | socket.MSG_PEEK)
                yield server, program

    def close(self) -> None:
        for sink, _ in self._sinks.values():
            sink.close()
