"""What a job may reach although it did not start it: name services, and what the user has named with --allow."""

import contextlib
import glob
import ipaddress
import os
import re
import socket
import urllib.parse
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from opcheck.core.errors import OpcheckError

_DNS_PORT = 53
_NAME_SERVER = re.compile(r"^nameserver\s+([^\s%]+)", re.MULTILINE)
_HOST = re.compile(r"\w[\w.-]*|[0-9a-f.]*:[0-9a-f:.]+")
# The C library asks these daemons for hosts and users.
_NAME_SERVICE_SOCKETS = (
    "/var/run/nscd/socket",
    "/var/run/nslcd/socket",
    "/var/lib/sss/pipes/nss",
    "/run/avahi-daemon/socket",
    "/run/samba/winbindd/pipe",
    "/run/systemd/resolve/io.systemd.Resolve",
    "/run/systemd/userdb/*",
)


class Server(NamedTuple):
    """A host and a port, or the name of a Unix socket or a named pipe."""

    host: str
    port: int | None = None  # None stands for every port

    def __str__(self) -> str:
        if self.port is None:
            return self.host
        if ":" in self.host:
            return f"[{self.host}]:{self.port}"
        return f"{self.host}:{self.port}"


def parse_server(text: str) -> Server:
    """Return the server that the user has typed as HOST, HOST:PORT, a URL, or a socket's path."""
    name = text.strip().removeprefix("unix://")
    if name.startswith("@"):
        return Server(name)
    if name.startswith(("/", "./", "../", "~")):
        return Server(os.path.realpath(os.path.expanduser(name)))
    with contextlib.suppress(ValueError):
        return Server(str(ipaddress.ip_address(name)))
    with contextlib.suppress(ValueError):
        url = urllib.parse.urlsplit(name if "://" in name else f"//{name}")
        if url.hostname and _HOST.fullmatch(url.hostname) and url.port != 0:
            return Server(normal_host(url.hostname), url.port)
    raise OpcheckError(f"--allow takes HOST, HOST:PORT or the path of a socket, and {text!r:.80} is none of these")


def normal_host(host: str) -> str:
    """Return one spelling for each host's name or IP address."""
    with contextlib.suppress(ValueError):
        address = ipaddress.ip_address(host.partition("%")[0])
        return str(getattr(address, "ipv4_mapped", None) or address)
    return host.lower().removesuffix(".")


class AllowList:
    def __init__(self, named_by_user: Iterable[Server]) -> None:
        self._servers = {*named_by_user, *_name_services()}

    @property
    def paths(self) -> list[str]:
        """Return the sockets and pipes. The job must get the real ones, since a copy leads nowhere."""
        paths = (server.host for server in self._servers if server.host.startswith("/"))
        return [path for path in paths if Path(path).is_socket() or Path(path).is_fifo()]

    def has_name(self, host: str, port: int | None = None) -> bool:
        """Return whether a server is listed under this very name."""
        return Server(host, port) in self._servers or Server(host) in self._servers

    def has_address(self, address: str, port: int) -> bool:
        """Return whether a listed server has this IP address. Names are looked up anew, since addresses change."""
        if self.has_name(address, port):
            return True
        hosts = (server.host for server in self._servers if server.port in (None, port))
        return any(address in _addresses_of(host) for host in hosts if not host.startswith(("/", "@")))


def _addresses_of(host: str) -> list[str]:
    with contextlib.suppress(OSError, UnicodeError):
        return [normal_host(str(found[4][0])) for found in socket.getaddrinfo(host, None)]
    return []


def _name_services() -> list[Server]:
    hosts = []
    with contextlib.suppress(OSError):
        hosts = _NAME_SERVER.findall(Path("/etc/resolv.conf").read_text(errors="replace"))
    servers = [Server(normal_host(host), _DNS_PORT) for host in hosts or ["127.0.0.1"]]
    sockets = [path for pattern in _NAME_SERVICE_SOCKETS for path in glob.glob(pattern)]
    return servers + [Server(os.path.realpath(path)) for path in sockets]
