"""Lets a job connect to its own processes and download, and refuses every other connection.

The firewall sees system calls, so it holds for any language. It cannot see what an encrypted connection carries. So
only a Python process may download: it checks the method of each request, and says which sockets carry such requests.
"""

import contextlib
import errno
import os
import socket
import stat
from typing import NoReturn

from opcheck.core import firewall_messages as messages
from opcheck.rehearsal.firewall.allowed import AllowList, Server, normal_host
from opcheck.rehearsal.firewall.datagrams import DatagramSinks, server_at
from opcheck.rehearsal.firewall.listeners import abstract_sockets, is_on_this_machine, listeners_at
from opcheck.rehearsal.refusals import Refusals
from opcheck.rehearsal.syscalls import sockets
from opcheck.rehearsal.syscalls.paths import Paths, Resolved
from opcheck.rehearsal.syscalls.stop import CURRENT_FOLDER, Stop
from opcheck.rehearsal.syscalls.table import CALLS, Action
from opcheck.rehearsal.system import process_of, refusal, status_of

_FIREWALL_ADDRESS = sockets.unix_address(messages.FIREWALL_ADDRESS)
_KERNEL_FAMILIES = (socket.AF_UNSPEC, socket.AF_NETLINK)
_DOWNLOADER_THREADS = ("hf-xet", "tokio-")  # how the names of hf_xet's and hf_transfer's threads start


class Firewall:
    def __init__(self, allowed: AllowList, paths: Paths, refusals: Refusals) -> None:
        self._allowed = allowed
        self._paths = paths
        self._refusals = refusals
        self._sinks = DatagramSinks()
        self._job_sockets: set[int] = set()  # by their inodes
        self._http_sockets: set[int] = set()
        self._socket_files: set[tuple[int, int]] = set()  # the device and the inode of each that the job has bound
        self._host_names: dict[str, str] = {}  # for each IP address, the name that the job last looked up
        self._native_downloads: dict[int, int] = {}  # the threads that wait for one, each with its process
        self.has_let_out = False  # the job has connected to something else than itself, or than a name service
        self.unchecked_clients: set[int] = set()  # the processes that did so on a connection that Python did not check

    def handle(self, stop: Stop) -> None:
        """Check a call that uses a socket. Raise OSError to refuse it."""
        action = stop.call.action
        addresses = [] if action is Action.LISTEN else sockets.addresses_in(stop)
        if stop.call is CALLS["sendto"] and addresses == [_FIREWALL_ADDRESS]:
            data = stop.read(stop.arguments[1], stop.arguments[2])
            self._receive(stop.thread, messages.decode(data))
            stop.answer(len(data))
            return
        if addresses or action is Action.LISTEN:
            self._job_sockets.add(_inode_of(stop.thread, stop.integer(0)))
        for address in addresses:
            if action is not Action.BIND:
                self._check(stop, address)
            elif path := sockets.socket_path(address):
                self._note_socket_file_after(stop, path)

    def finish(self) -> None:
        """Note the datagrams that were caught. The job has ended."""
        for server, program in self._sinks.used():
            self._note_refused(server, program)

    def close(self) -> None:
        self._sinks.close()

    def _receive(self, thread: int, message: messages.Message) -> None:
        match message:
            case messages.HostLookedUp(host, addresses):
                self._host_names |= dict.fromkeys(map(normal_host, addresses), normal_host(host))
            case messages.HttpSocket(descriptor):
                self._http_sockets.add(_inode_of(thread, descriptor))
            case messages.ChangingRequest():
                self._check_request(thread, message)
            case messages.NativeDownload(is_running=True):
                self._native_downloads[thread] = process_of(thread)
            case messages.NativeDownload(is_running=False):
                self._native_downloads.pop(thread, None)

    def _check_request(self, thread: int, request: messages.ChangingRequest) -> None:
        named = Server(normal_host(request.host), request.port)
        if self._allowed.has_name(*named):
            return
        addresses = list(map(normal_host, request.addresses))
        if addresses and all(self._allowed.has_name(address, request.port) for address in addresses):
            return
        if addresses and all(map(is_on_this_machine, addresses)):  # other hosts may share an address with many names
            if any(self._allowed.has_address(address, request.port) for address in addresses):
                return
            found = (listeners_at(thread, Server(address, request.port), "tcp") for address in addresses)
            listeners = set[int]().union(*found)
            if listeners and listeners <= self._job_sockets:
                return
        self._refuse(named, request.method)

    def _check(self, stop: Stop, address: bytes) -> None:
        family = sockets.family_of(address)
        if family in (socket.AF_INET, socket.AF_INET6):
            self._check_internet(stop, address)
        elif path := sockets.socket_path(address):
            self._check_socket_file(stop, path)
        elif family == socket.AF_UNIX:
            name = sockets.abstract_name(address)
            holders = abstract_sockets(stop.thread, name)
            if holders and holders.isdisjoint(self._job_sockets) and not self._allowed.has_name(name):
                self._refuse(Server(name), _program_of(stop.thread))
        elif family not in _KERNEL_FAMILIES:
            raise refusal(errno.EACCES)

    def _check_internet(self, stop: Stop, address: bytes) -> None:
        host, port = server_at(address)
        host = normal_host(host)
        server = Server(host, port)
        protocol = _protocol_of(stop)
        is_local = is_on_this_machine(host)
        listeners = listeners_at(stop.thread, server, protocol) if is_local else set()
        if listeners and listeners <= self._job_sockets:
            return
        if self._is_download(stop):
            self.has_let_out = True
        elif self._allowed.has_name(self._host_names.get(host, host), port) or self._allowed.has_address(host, port):
            if protocol == "tcp":
                self.has_let_out = True
                self.unchecked_clients.add(process_of(stop.thread))
        elif stop.call.action is Action.CONNECT and protocol == "udp":
            sockets.replace_address(stop, self._sinks.address_for(address, server, _program_of(stop.thread)))
        elif stop.call.action is Action.CONNECT and is_local and not listeners:
            raise refusal(errno.ECONNREFUSED)  # as when a rank is early, or a launcher looks for a free port
        else:
            self._refuse(server, _program_of(stop.thread))

    def _is_download(self, stop: Stop) -> bool:
        if _inode_of(stop.thread, stop.integer(0)) in self._http_sockets or stop.thread in self._native_downloads:
            return True
        status = status_of(stop.thread)
        is_downloading = int(status["Tgid"]) in self._native_downloads.values()
        return is_downloading and status["Name"].startswith(_DOWNLOADER_THREADS)

    def _check_socket_file(self, stop: Stop, path: str) -> None:
        resolved = self._resolve(stop, path)
        if not stat.S_ISSOCK(resolved.mode) or self._allowed.has_name(resolved.path):
            return
        if self._identity_of(resolved) not in self._socket_files:
            self._refuse(Server(resolved.path), _program_of(stop.thread))

    def _note_socket_file_after(self, stop: Stop, path: str) -> None:
        stop.after_success.append(lambda: self._socket_files.add(self._identity_of(self._resolve(stop, path))))

    def _resolve(self, stop: Stop, path: str) -> Resolved:
        self._paths.forget()
        return self._paths.resolve(stop.thread, CURRENT_FOLDER, path, follows_link=True)

    def _identity_of(self, resolved: Resolved) -> tuple[int, int]:
        facts = os.lstat(self._paths.files.place_of(resolved.path))
        return facts.st_dev, facts.st_ino

    def _note_refused(self, server: Server, client: str) -> None:
        named = server._replace(host=self._host_names.get(server.host, server.host))
        self._refusals.note_address(str(named), client)

    def _refuse(self, server: Server, client: str) -> NoReturn:
        """Refuse as a firewall does. Clients try again for minutes after "connection refused", but not after this."""
        self._note_refused(server, client)
        raise refusal(errno.EACCES)


def _inode_of(thread: int, descriptor: int) -> int:
    return os.stat(f"/proc/{thread}/fd/{descriptor}").st_ino


def _protocol_of(stop: Stop) -> str:
    """Return `udp` or `tcp` for the socket of a call. Any other protocol is checked as TCP is."""
    with contextlib.suppress(OSError):
        if os.getxattr(f"/proc/{stop.thread}/fd/{stop.integer(0)}", "system.sockprotoname").startswith(b"UDP"):
            return "udp"
    return "tcp"


def _program_of(thread: int) -> str:
    return status_of(process_of(thread))["Name"]
