"""Which line of the user's code, and which of a library's, a call comes from."""

import os
import site
import sys
import sysconfig
import threading
from types import FrameType

import torch

Line = tuple[str, int]
Origin = tuple[str, int, str]  # the user's line, and in words the library's
_USER, _LIBRARY, _TORCH, _HIDDEN = range(4)
_PLUMBING = ("overrides.py", "_jit_internal.py", "_contextlib.py", "_ops.py", f"utils{os.sep}_device.py")


def _folders(*paths: str) -> tuple[str, ...]:
    return tuple(os.path.join(os.path.realpath(path), "") for path in paths)


def origin_at(user: Line, library: Line | None) -> Origin:
    return *user, "{}:{}".format(*library) if library and not library[0].startswith("torch/") else ""


class Places:
    def __init__(self, root: str, own: tuple[str, ...] = ()) -> None:
        """Paths count from `root`. `own` is the program's script or package, which may be an installed one."""
        self._root, self._own = os.path.realpath(root), tuple(map(os.path.realpath, own))
        paths = sysconfig.get_paths()
        self._installed = _folders(*site.getsitepackages(), site.getusersitepackages(), paths["purelib"])
        self._standard = _folders(paths["stdlib"], paths["scripts"])
        self._ours = _folders(os.path.dirname(os.path.dirname(__file__)))
        self._torch = _folders(os.path.dirname(torch.__file__))
        self._files: dict[str, tuple[int, str]] = {}
        self._thread = threading.local()
        self.fallback: Line = ("<unknown>", 0)

    def here(self) -> tuple[Line, Line | None]:
        """The innermost line of the user's, and the library's line that it led to."""
        frame: FrameType | None = sys._getframe(1)
        library = in_torch = None
        while frame:
            name = frame.f_code.co_filename
            kind, file = self._files.get(name) or self._classify(name)
            if kind == _USER:
                return (file, frame.f_lineno or 0), library or in_torch
            if kind == _LIBRARY and not library:
                library = file, frame.f_lineno or 0
            elif kind == _TORCH and not in_torch:
                in_torch = file, frame.f_lineno or 0
            frame = frame.f_back
        if started := getattr(self._thread, "started_at", None):
            return started, library or in_torch
        return (library, in_torch) if library and self.fallback[1] == 0 else (self.fallback, library or in_torch)

    def thread_started_at(self, line: Line) -> None:
        self._thread.started_at = line

    def caller_is_user(self) -> bool:
        """Whether the nearest code that is neither ours nor Python's own is the user's."""
        frame: FrameType | None = sys._getframe(1)
        while frame:
            name = frame.f_code.co_filename
            kind, _ = self._files.get(name) or self._classify(name)
            if kind != _HIDDEN:
                return kind == _USER
            frame = frame.f_back
        return False

    def _classify(self, name: str) -> tuple[int, str]:
        path = os.path.realpath(name)
        inside = next((path[len(folder) :] for folder in self._installed if path.startswith(folder)), None)
        inside = inside or path.rpartition(f"-packages{os.sep}")[2] if "-packages" in path else inside
        if name.startswith("<") or path.startswith(self._ours):
            found = (_USER if name.startswith(("<stdin", "<ipython")) else _HIDDEN), name
        elif path.startswith(self._torch):
            found = (
                (_HIDDEN if path.endswith(_PLUMBING) else _TORCH),
                os.path.join("torch", path[len(self._torch[0]) :]),
            )
        elif inside:
            found = (_USER if path.startswith(self._own) else _LIBRARY), inside
        elif path.startswith(self._standard):
            found = _HIDDEN, name
        else:
            found = _USER, os.path.relpath(path, self._root)
        self._files[name] = found[0], found[1].replace(os.sep, "/")
        return self._files[name]
