"""A plug-in for coverage.py. It has workers save before they are killed, and keeps the measuring quick."""

import contextlib
import gc
import importlib.machinery
import os
import signal
import sys
import time
from pathlib import Path

import coverage

_real_load = importlib.machinery.SourceFileLoader.exec_module
_PATIENCE = 2  # seconds; a worker that hangs cannot save


def coverage_init(registry, options):
    if "opcheck.worker.serve" in sys.argv:
        signal.signal(signal.SIGUSR2, lambda *_: os._exit(0))  # coverage saves in its own `os._exit`
    elif not hasattr(os.killpg, "saves_first"):
        os.killpg = _saving_first(os.killpg)
    importlib.machinery.SourceFileLoader.exec_module = _load
    registry.add_noop(coverage.CoveragePlugin())


def _load(loader, module):
    """Import a library with measuring turned off. Measured, `import torch` takes twice as long in every child."""
    tracer = sys.gettrace() if "site-packages" in loader.path else None
    if not tracer:
        return _real_load(loader, module)
    is_collecting = gc.isenabled()
    gc.disable()  # collecting during an import only costs time
    sys.settrace(None)
    try:
        return _real_load(loader, module)
    finally:
        if is_collecting:
            gc.enable()
        sys.settrace(tracer)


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
