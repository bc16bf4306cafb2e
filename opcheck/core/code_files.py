"""Tells whether the code of a declared operator has been edited since a worker loaded it."""

from __future__ import annotations

import os
import sys


def stamp_of(path: str) -> str:
    """Return a text that changes when the file does. It is empty if the file is gone."""
    try:
        status = os.stat(path)
    except OSError:
        return ""
    return f"{status.st_size} {status.st_mtime_ns}"


class LoadedCode:
    """Follows the modules that this process imports from now on, apart from those of torch and opcheck."""

    def __init__(self) -> None:
        self._seen = set(sys.modules)

    def fresh_stamps(self) -> dict[str, str]:
        """Return the stamp of each file that has been imported since the last call, by its path."""
        names = sys.modules.keys() - self._seen
        self._seen |= names
        modules = (sys.modules[name] for name in names if name.partition(".")[0] not in ("torch", "opcheck"))
        paths = (getattr(module, "__dict__", {}).get("__file__") for module in modules)
        return {os.path.abspath(path): stamp_of(path) for path in paths if isinstance(path, str)}
