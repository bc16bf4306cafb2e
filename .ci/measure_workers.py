"""A plug-in for coverage.py. Workers end by SIGKILL, so this has each one save its measurements first."""

import contextlib
import os
import signal
import sys
import time
from pathlib import Path

import coverage

_PATIENCE = 2  # seconds; a worker that hangs cannot save


def coverage_init(registry, options):
    if "opcheck.worker.serve" in sys.argv:
        signal.signal(signal.SIGUSR2, lambda *_: os._exit(0))  # coverage saves in its own `os._exit`
    elif not hasattr(os.killpg, "saves_first"):
        os.killpg = _saving_first(os.killpg)
    registry.add_noop(coverage.CoveragePlugin())


def _saving_first(kill):
    def save_and_kill(group, how):
        with contextlib.suppress(OSError):
            command, deadline = Path(f"/proc/{group}/cmdline"), time.monotonic() + _PATIENCE
            if b"opcheck.worker.serve" in command.read_bytes():
                os.kill(group, signal.SIGUSR2)
                while command.read_bytes() and time.monotonic() < deadline:
                    time.sleep(0.01)
        kill(group, how)

    save_and_kill.saves_first = True
    return save_and_kill
