"""Refuses the changes to this machine that are no writes to a file: to other processes, to disks and to settings."""

import contextlib
import errno
import os
import re
import stat
import threading
from pathlib import Path

from opcheck.rehearsal.firewall.allowed import AllowList
from opcheck.rehearsal.refusals import Refusals
from opcheck.rehearsal.scope import Scope
from opcheck.rehearsal.syscalls.paths import Paths, Resolved
from opcheck.rehearsal.syscalls.stop import Stop
from opcheck.rehearsal.syscalls.table import CALLS
from opcheck.rehearsal.system import process_of, refusal, status_of

_KERNEL_SETTING = re.compile(r"/sys/|/proc/(?!\d+/)")
_NOT_A_RESULT = re.compile(r"^/dev/|/__pycache__/")
_PROCESS_IN_FDINFO = re.compile(r"^Pid:\s+(\d+)", re.MULTILINE)
_EVERY_PROCESS = -1


class MachineProtection:
    def __init__(self, scope: Scope, allowed: AllowList, paths: Paths, refusals: Refusals) -> None:
        self._scope = scope
        self._allowed = allowed
        self._paths = paths
        self._refusals = refusals
        self.writers: set[int] = set()  # the processes that have opened a file for writing

    def check_signal(self, stop: Stop) -> None:
        """Refuse a signal to a process that the job did not start, as from `pkill python` or `ray stop`."""
        if not stop.integer(1):  # signal 0 only asks whether the process is there
            return
        receiver = stop.integer(0)
        if stop.call is CALLS["pidfd_send_signal"]:
            receiver = _process_behind(stop.thread, receiver)
        if stranger := _stranger_among(receiver):
            self._refusals.note_action(f"a signal to {stranger}")
            raise refusal(errno.EPERM)

    def check_write(self, stop: Stop) -> None:
        """Refuse to open a disk, a setting of the kernel, or another program's named pipe for writing."""
        resolved = self._opened_by(stop)
        if not resolved:
            return
        if resolved.mode and (stat.S_ISBLK(resolved.mode) or _KERNEL_SETTING.match(resolved.path)):
            self._refusals.note_action(f"a write to {resolved.path}")
            raise refusal(errno.EROFS)
        if self._is_an_old_pipe(resolved) and not self._allowed.has_name(resolved.path):
            self._refusals.note_address(resolved.path, status_of(stop.thread)["Name"])
            raise refusal(errno.EACCES)
        if not self._scope.keeps(resolved.path) and not _NOT_A_RESULT.search(resolved.path):
            self.writers.add(process_of(stop.thread))

    def _opened_by(self, stop: Stop) -> Resolved | None:
        """Return where a call's path leads, or None if it leads nowhere. The call then fails by itself."""
        position = stop.position_of_path()
        self._paths.forget()
        with contextlib.suppress(OSError):
            folder = stop.descriptor_before(position)
            return self._paths.resolve(stop.thread, folder, stop.text(position), follows_link=True)
        return None

    def _is_an_old_pipe(self, resolved: Resolved) -> bool:
        if not stat.S_ISFIFO(resolved.mode) or not Path(resolved.path).is_fifo():
            return False
        rehearsed = os.lstat(self._paths.files.place_of(resolved.path))
        return rehearsed.st_ctime_ns == os.lstat(resolved.path).st_ctime_ns


def _process_behind(thread: int, descriptor: int) -> int:
    """Return the process that a pidfd stands for, or 0 if it has ended."""
    found = _PROCESS_IN_FDINFO.search(Path(f"/proc/{thread}/fdinfo/{descriptor}").read_text())
    return int(found[1]) if found else 0


def _stranger_among(receiver: int) -> str:
    """Return a process outside the job that `kill` would reach with this argument, in words, or nothing."""
    if receiver == _EVERY_PROCESS:
        return "every process"
    if receiver == 0:  # the sender's group; the job has a session of its own
        return ""
    for process in [receiver] if receiver > 0 else _members_of(-receiver):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            status = status_of(process)
            is_supervised = int(status["TracerPid"]) == threading.get_native_id()
            if not is_supervised and not status["State"].startswith(("Z", "X")):
                return f"process {process} ({status['Name']})"
    return ""


def _members_of(group: int) -> list[int]:
    members = []
    for process in map(int, filter(str.isdecimal, os.listdir("/proc"))):
        with contextlib.suppress(ProcessLookupError):
            if os.getpgid(process) == group:
                members.append(process)
    return members
