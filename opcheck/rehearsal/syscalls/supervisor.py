"""Follows every thread of a job with ptrace, and hands each stopped call to a handler."""

import contextlib
import errno
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future

from opcheck.rehearsal import system
from opcheck.rehearsal.syscalls.stop import Stop

_CONTINUE, _CONTINUE_TO_RETURN, _SEIZE, _LISTEN = 7, 24, 0x4206, 0x4208
# Mark a call's return, follow forks, vforks, threads and execs, report the filter's stops, and kill the job with us.
_OPTIONS = 0x1 | 0x2 | 0x4 | 0x8 | 0x10 | 0x80 | 0x100000
_FILTER_EVENT = 7
_STOP_EVENT = 128
_AT_A_RETURN = signal.SIGTRAP | 0x80
_ALL_TRACEES_OF_THIS_THREAD = 0x40000000 | 0x20000000
_JOIN_SECONDS = 10  # for killed processes to go


class Supervisor:
    def __init__(self, handle: Callable[[Stop], None]) -> None:
        """`handle(stop)` may raise OSError, which becomes the call's own error."""
        self._handle = handle
        self._unfinished: dict[int, Stop] = {}
        self._exit_code: Future[int | None] = Future()
        self._thread: threading.Thread | None = None
        self.failed: set[int] = set()  # the processes that were killed, or ended with a code other than 0

    def start(self, process: int) -> None:
        """Follow a process from a new thread. If that thread ends, the kernel kills all that it follows."""
        seized: Future[None] = Future()

        def run() -> None:
            try:
                system.call("ptrace", _SEIZE, process, 0, _OPTIONS)
            except OSError as error:
                return seized.set_exception(error)
            seized.set_result(None)
            try:
                self._follow(process)
            finally:
                if not self._exit_code.done():
                    self._exit_code.set_result(-signal.SIGKILL)

        self._thread = threading.Thread(target=run, daemon=True)
        self._thread.start()
        seized.result()

    def wait(self) -> int | None:
        """Wait for the first process, and return its exit code."""
        return self._exit_code.result()

    def join(self) -> None:
        """Wait until no process is left."""
        if self._thread:
            self._thread.join(_JOIN_SECONDS)

    def _follow(self, first: int) -> None:
        while True:
            try:
                thread, status = os.waitpid(-1, _ALL_TRACEES_OF_THIS_THREAD)
            except ChildProcessError:
                return
            unfinished = self._unfinished.pop(thread, None)
            if os.WIFSTOPPED(status):
                with contextlib.suppress(ProcessLookupError):  # it was killed while it was stopped
                    self._resume(thread, status >> 16, os.WSTOPSIG(status), unfinished)
                continue
            if status:
                self.failed.add(thread)
            if thread == first and not self._exit_code.done():
                self._exit_code.set_result(os.waitstatus_to_exitcode(status))

    def _resume(self, thread: int, event: int, sent: int, unfinished: Stop | None) -> None:
        request = _CONTINUE
        passed_on = 0
        if event == _FILTER_EVENT:
            stop = Stop(thread)
            try:
                self._handle(stop)
            except (OSError, OverflowError) as error:
                stop.answer(-(getattr(error, "errno", None) or errno.EFAULT))
            if stop.needs_finishing:
                self._unfinished[thread], request = stop, _CONTINUE_TO_RETURN
        elif sent == _AT_A_RETURN and unfinished:
            with contextlib.suppress(OSError):
                unfinished.finish()
        elif event == _STOP_EVENT and sent != signal.SIGTRAP:
            request = _LISTEN  # a signal has stopped it, and it waits for the one that continues it
        elif not event:
            passed_on = sent
        system.call("ptrace", request, thread, 0, passed_on)
