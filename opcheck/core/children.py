"""What workers and traced programs share: how they start, and how they end with their parent."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time


def child_command(python: str, module: str, *arguments: str) -> list[str]:
    """Return the command that runs `main(*arguments)` of an opcheck module in any interpreter."""
    return [python, os.path.join(os.path.dirname(__file__), "launch.py"), module, *arguments]


def kill_with_descendants(process: subprocess.Popen[bytes]) -> None:
    """Kill a child and its process group. The child must have been started in a session of its own."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)


def exit_description(code: int | None) -> str:
    """Return how a process ended, such as "was killed by SIGSEGV"."""
    if code is not None and code < 0:
        with contextlib.suppress(ValueError):
            return f"was killed by {signal.Signals(-code).name}"
    return f"exited with code {code}"


def die_with_parent(parent: int) -> None:
    """End this process when its parent ends. On Linux that works even if a hung operator holds the GIL."""
    if sys.platform == "linux":
        import ctypes

        set_parent_death_signal = 1
        ctypes.CDLL(None).prctl(set_parent_death_signal, int(signal.SIGKILL))
    exit_when_gone(parent)


def exit_when_gone(parent: int) -> None:
    """End this process soon after another has ended, which need not be its direct parent."""

    def watch() -> None:
        while True:
            try:
                os.kill(parent, 0)
            except ProcessLookupError:
                os._exit(1)
            except PermissionError:
                return
            time.sleep(1)

    if sys.platform != "win32":  # there, signal 0 is Ctrl-C
        threading.Thread(target=watch, daemon=True).start()
