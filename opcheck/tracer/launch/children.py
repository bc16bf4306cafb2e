"""Keeps the processes that a process starts inside the traced job, and records how they end."""

import importlib
import multiprocessing.process
import os
import subprocess
import sys
from typing import Any

from opcheck.core.facts import Exited, Released
from opcheck.core.job import SETTINGS_VARIABLE, STARTED_AT_VARIABLE, traced_environment
from opcheck.tracer.patches import argument, with_argument
from opcheck.tracer.places import NOWHERE, Owner
from opcheck.tracer.run import Run

# The position of the environment among the arguments of each way to start a process.
_STARTERS = (
    (subprocess.Popen, "__init__", 11),
    (os, "execve", 2),
    (os, "posix_spawn", 2),
    (os, "posix_spawnp", 2),
)


def install(run: Run) -> None:
    patches = run.patches
    places = run.places
    settings = os.environ[SETTINGS_VARIABLE]
    file, _, line = os.environ.get(STARTED_AT_VARIABLE, "").rpartition(":")
    places.fallback = (file, int(line)) if file else NOWHERE

    def keeping_traced(position: int) -> Any:
        def start(real: Any, *args: Any, **kwargs: Any) -> Any:
            given = argument(args, kwargs, position, "env")
            names = {os.fsdecode(name): os.fsdecode(value) for name, value in (given or {}).items()}
            environment = traced_environment(os.environ if given is None else names, settings)
            args, kwargs = with_argument(args, kwargs, position, "env", environment)
            return real(*args, **kwargs)

        return start

    def start_worker(real: Any, process: Any) -> None:
        os.environ.update(traced_environment(os.environ, settings))
        os.environ[STARTED_AT_VARIABLE] = places.here_in_words()
        try:
            real(process)
        finally:
            os.environ.pop(STARTED_AT_VARIABLE, None)

    def noting_the_end(real: Any, child: Any, *args: Any, **kwargs: Any) -> Any:
        result = real(child, *args, **kwargs)
        if child.returncode:
            run.log.say(Exited(child.pid, child.returncode))
        return result

    def stopping(real: Any, child: Any, sig: int) -> Any:
        """A pool or a DataLoader stops its idle workers, and that loses nothing. The user's own `kill` may.

        A daemon is meant to be stopped, whoever does it.
        """
        frame: Any = sys._getframe(2)
        is_a_daemon = False
        while frame.f_back and frame.f_code.co_name in ("terminate", "kill") and "self" in frame.f_locals:
            is_a_daemon = is_a_daemon or getattr(frame.f_locals["self"], "daemon", False) is True
            frame = frame.f_back
        if is_a_daemon or places.classify(frame.f_code.co_filename)[0] is not Owner.USER:
            run.log.say(Released(child.pid))
        return real(child, sig)

    for owner, name, position in _STARTERS:
        patches.wrap(owner, name, keeping_traced(position))
    patches.wrap(multiprocessing.process.BaseProcess, "start", start_worker)
    patches.wrap(subprocess.Popen, "_handle_exitstatus", noting_the_end)
    patches.wrap(subprocess.Popen, "send_signal", stopping)
    if os.name == "posix":
        for way in ("fork", "forkserver"):
            kind = importlib.import_module(f"multiprocessing.popen_{way}").Popen
            patches.wrap(kind, "poll", noting_the_end)
            if way == "fork":  # the others inherit it
                patches.wrap(kind, "_send_signal", stopping)
