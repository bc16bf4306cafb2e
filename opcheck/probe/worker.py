"""The parent's handle on one worker process."""

import contextlib
import json
import os
import queue
import shutil
import subprocess
import tempfile
import threading
from pathlib import Path
from typing import Any

from opcheck.core.children import child_command, exit_description, kill_with_descendants
from opcheck.core.device_names import torch_device
from opcheck.core.errors import OpcheckError
from opcheck.worker.messages import tidy

START_TIMEOUT = 600.0  # for imports and for opening the device, which are slow on network disks
Reply = dict[str, Any]


class WorkerLost(Exception):
    """The worker died or was given up on. `case` is the index of the case that was on the device, if one was."""

    def __init__(self, message: str, timed_out: bool, case: int | None) -> None:
        super().__init__(message)
        self.timed_out = timed_out
        self.case = case


class Worker:
    """One worker process. Starting it does not wait, so that several can import torch at the same time."""

    def __init__(self, python: str, device: str, preload: bool) -> None:
        self.python = python
        self.device = device
        self._folder = Path(tempfile.mkdtemp(prefix="opcheck-"))
        (self._folder / "case").write_bytes(b" " * 8)
        self._replies: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._greeting: Reply | None = None
        self._log_start = 0
        self._arguments = (device, str(self._folder), str(os.getpid()), "opinfo" if preload else "")
        started: queue.SimpleQueue[OSError | None] = queue.SimpleQueue()
        threading.Thread(target=self._run, args=(started,), daemon=True).start()
        if error := started.get():
            shutil.rmtree(self._folder, ignore_errors=True)
            raise OpcheckError(f"cannot start {python}: {error.strerror}")

    def _run(self, started: "queue.SimpleQueue[OSError | None]") -> None:
        """Start the process and read its replies. One thread does both, since Linux ends it with that thread."""
        single_threaded = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
        try:
            with (self._folder / "log").open("ab") as log:
                self._process = subprocess.Popen(
                    child_command(self.python, "opcheck.worker.serve", *self._arguments),
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    env={**os.environ, **single_threaded, "PYTHONHASHSEED": "0", "TORCH_SHOW_CPP_STACKTRACES": "0"},
                    start_new_session=True,
                )
        except OSError as error:
            started.put(error)
            return
        started.put(None)
        assert self._process.stdout
        with self._process.stdout as replies:
            for line in replies:
                if line.startswith(b"{"):  # an interpreter's wrapper may print before the worker starts
                    self._replies.put(line)
        self._replies.put(b"")
        self._process.wait()

    def greeting(self) -> Reply:
        """Return the worker's first reply: the device's `environment`, or why it is `absent`."""
        if self._greeting is None:
            try:
                self._greeting = self._receive(START_TIMEOUT)
            except WorkerLost as lost:
                self._greeting = {"absent": f"while starting, {lost}"}
        return self._greeting

    def ask(self, action: str, timeout: float = START_TIMEOUT, **details: object) -> Reply:
        """Return the reply to one request. Raise `WorkerLost` if the worker dies or takes too long."""
        if absent := self.greeting().get("absent"):
            raise WorkerLost(absent, False, None)
        assert self._process.stdin
        with contextlib.suppress(OSError, ValueError):  # a dead worker shows in the reply
            self._log_start = (self._folder / "log").stat().st_size
            self._process.stdin.write(json.dumps({"do": action, **details}).encode() + b"\n")
            self._process.stdin.flush()
        return self._receive(timeout)

    def _receive(self, timeout: float) -> Reply:
        try:
            line = self._replies.get(timeout=min(timeout, threading.TIMEOUT_MAX))
        except queue.Empty:
            raise self._lost(f"the worker gave no answer in {timeout:g} s", timed_out=True) from None
        if not line.endswith(b"\n"):
            self._replies.put(b"")
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(5)
            raise self._lost(f"the worker {exit_description(self._process.returncode)}", timed_out=False)
        reply: Reply = json.loads(line)
        return reply

    def _lost(self, what: str, timed_out: bool) -> WorkerLost:
        case = b""
        last_words = ""
        with contextlib.suppress(OSError), (self._folder / "log").open("rb") as log:
            case = (self._folder / "case").read_bytes().strip()
            log.seek(max(self._log_start, log.seek(0, os.SEEK_END) - 2000))
            last_words = tidy("\n".join(log.read().decode(errors="replace").strip().splitlines()[-4:]))
        self.stop()
        return WorkerLost(f"{what}: {last_words}" if last_words else what, timed_out, int(case) if case else None)

    def stop(self) -> None:
        if self._folder.exists():  # once only: the process id may since have gone to another
            kill_with_descendants(self._process)
            shutil.rmtree(self._folder, ignore_errors=True)
        assert self._process.stdin
        with contextlib.suppress(OSError):
            self._process.stdin.close()


class Workers:
    """Starts workers, and stops all of them when the `with` block ends for any reason."""

    def __init__(self) -> None:
        self._started: list[Worker] = []
        self._lock = threading.Lock()
        self.closed = False

    def start(self, python: str, device: str, preload: bool = False) -> Worker:
        """Return a new worker. With `preload`, it imports OpInfo before it is asked to."""
        with self._lock:
            if self.closed:
                raise OpcheckError("the run was stopped")
            self._started.append(Worker(python, torch_device(device), preload))
            return self._started[-1]

    def __enter__(self) -> "Workers":
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self.closed = True
            for worker in self._started:
                worker.stop()
