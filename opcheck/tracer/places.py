"""Which line of the user's code, and which of a library's, a call comes from."""

import ast
import functools
import importlib.util
import linecache
import os
import re
import site
import sys
import sysconfig
import threading
import time
from collections.abc import Hashable, Iterator
from enum import Enum
from types import FrameType

from opcheck.core.facts import Maker, Place
from opcheck.core.job import CELL_MARK
from opcheck.core.text import path_as_text

Birthplace = tuple[str, int, str, Maker]  # of a dtype: the user's line, the library's in words, and what made it
NOWHERE: Place = ("<unknown>", 0)
GENERATED = "<generated>"  # the name of any file that the job itself wrote
PACKAGE_FOLDER = os.path.join(os.path.dirname(os.path.dirname(os.path.realpath(__file__))), "")
_PLUMBING = ("overrides.py", "_jit_internal.py", "_contextlib.py", "_ops.py", f"utils{os.sep}_device.py")
_DEPRECATOR = f"-packages{os.sep}typing_extensions.py"  # its wrapper stands around parts of torch
_JUPYTER_CELL_FOLDER = f"{os.sep}ipykernel_"  # it names each cell as a file in such a folder, and writes none
_INSIDE_PACKAGES = re.compile(r".*[/\\](?:site|dist)-packages[/\\](.*)")


class Owner(Enum):
    """Whose code a file is."""

    USER = "user"
    LIBRARY = "library"
    TORCH = "torch"
    HIDDEN = "hidden"  # opcheck's, or Python's own


_USER, _LIBRARY, _TORCH, _HIDDEN = Owner


def _folders(*paths: str) -> tuple[str, ...]:
    return tuple(os.path.join(os.path.realpath(path), "") for path in paths)


def origin_line(user: Place, library: Place | None, maker: Maker) -> Birthplace:
    """Return where a dtype comes from. A line inside torch is left out, since the user cannot change it."""
    return *user, "{}:{}".format(*library) if library and not library[0].startswith("torch/") else "", maker


def source_of(file: str) -> str:
    """Return the text of a file or of a notebook's cell. It is empty if there is none."""
    return "".join(linecache.getlines(file))


@functools.lru_cache(maxsize=64)
def syntax_of(file: str) -> ast.AST:
    """Return a file's syntax tree. It is empty if the file cannot be parsed."""
    try:
        return ast.parse(source_of(file))
    except (SyntaxError, ValueError):
        return ast.parse("")


class Places:
    def __init__(self, root: str, user_code: tuple[str, ...] = (), started: float = float("inf")) -> None:
        """Paths count from `root`. `user_code` is the program's script or package, which may be an installed one.

        A file that was written after the time `started` is a generated one.
        """
        self._started = started
        self._script = os.path.realpath(sys.argv[0] if sys.argv else "")
        self._caches = _folders(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
        self._root = os.path.realpath(root)
        self._user_code = tuple(map(os.path.realpath, user_code))
        paths = sysconfig.get_paths()
        torch = importlib.util.find_spec("torch")
        self._installed = _folders(*site.getsitepackages(), site.getusersitepackages(), paths["purelib"])
        self._standard = _folders(paths["stdlib"], paths["scripts"])
        self._torch = _folders(*(torch and torch.submodule_search_locations) or ())
        self._files: dict[str, tuple[Owner, str]] = {}
        self._owners: dict[str, Owner] = {}  # the same without the names, since every call's walk asks
        self._thread = threading.local()
        self.fallback = NOWHERE

    def here(self) -> tuple[Place, Place | None]:
        """Return the innermost line of the user's, and the library's line that it led to."""
        return self._lines_of(*self._walk_up(sys._getframe(1)))

    def here_in_words(self) -> str:
        """Return the innermost line of the user's as `file:line`."""
        return "{}:{}".format(*self.here()[0])

    def call_site(self, frame: FrameType) -> Hashable:
        """Return a key that differs for each call in the code, and wherever `here` does. It is quicker than that."""
        user, library, in_torch = self._walk_up(frame)
        if user is None:
            return self._lines_of(user, library, in_torch)
        inner = library or in_torch
        if inner:
            return id(inner.f_code), inner.f_lasti, user
        return frame.f_lasti, user

    def _lines_of(
        self, user: Place | None, library: FrameType | None, in_torch: FrameType | None
    ) -> tuple[Place, Place | None]:
        """Return the two lines that `here` gives for what a walk up the stack found."""
        if user is None:
            started = getattr(self._thread, "started_at", NOWHERE)
            user = self.fallback if started == NOWHERE else started
            if library and user == NOWHERE:
                return self.place_of(library), in_torch and self.place_of(in_torch)
        inner = library or in_torch
        return user, inner and self.place_of(inner)

    def _walk_up(self, frame: FrameType | None) -> tuple[Place | None, FrameType | None, FrameType | None]:
        """Return the innermost line of the user's, and the innermost frames of a library and of torch beneath it."""
        library = in_torch = None
        owners = self._owners
        while frame is not None:
            owner = owners.get(frame.f_code.co_filename) or self.classify(frame.f_code.co_filename)[0]
            if owner is _TORCH:
                if in_torch is None and library is None:
                    in_torch = frame
            elif owner is _LIBRARY:
                if library is None:
                    library = frame
            elif owner is _USER:
                return self.place_of(frame), library, in_torch
            frame = frame.f_back
        return None, library, in_torch

    def place_of(self, frame: FrameType) -> Place:
        """Return the line that a frame is at."""
        return self.classify(frame.f_code.co_filename)[1], frame.f_lineno or 0

    def thread_started_at(self, place: Place) -> None:
        self._thread.started_at = place

    def callers(self) -> Iterator[tuple[Owner, FrameType]]:
        """Yield the frames that are neither opcheck's nor Python's own, innermost first."""
        frame: FrameType | None = sys._getframe(1)
        while frame:
            owner, _ = self.classify(frame.f_code.co_filename)
            if owner is not _HIDDEN:
                yield owner, frame
            frame = frame.f_back

    def caller(self) -> Owner:
        """Return whose code made the call that is running."""
        return next((owner for owner, _ in self.callers()), _HIDDEN)

    def caller_is_user(self) -> bool:
        """Return whether the user's own code made the call that is running."""
        return self.caller() is _USER

    def calling_place(self) -> Place:
        """Return the line that made the call that is running, whoever owns it."""
        return next((self.place_of(frame) for _, frame in self.callers()), NOWHERE)

    def is_library_line(self, place: Place) -> bool:
        """Return whether a line that `here` gave as the user's is a library's, for want of any other."""
        owners = ((owner, self.place_of(frame)) for owner, frame in self.callers())
        return (_LIBRARY, place) in owners

    def is_user_file(self, name: str) -> bool:
        """Return whether a file is the user's. It is quicker than `classify` for the many files of libraries."""
        is_installed = name.startswith((*self._installed, *self._standard)) and not name.startswith(self._user_code)
        return not is_installed and not name.startswith("<") and self.classify(name)[0] is _USER

    def classify(self, name: str) -> tuple[Owner, str]:
        """Return whose a file is, and its name in a trace."""
        if name not in self._files:
            owner, file = self._owner_and_name(name)
            self._owners[name] = owner
            self._files[name] = owner, path_as_text(file).replace(os.sep, "/")
        return self._files[name]

    def _owner_and_name(self, name: str) -> tuple[Owner, str]:
        if name.startswith("<"):
            is_command = (
                name == "<string>" and "-c" in sys.orig_argv[:3] and "multiprocessing" not in str(sys.orig_argv)
            )
            return (_USER if is_command or name.startswith(("<stdin", "<ipython")) else _HIDDEN), name
        path = os.path.realpath(name)
        if path.startswith(PACKAGE_FOLDER) or path.endswith(_DEPRECATOR):
            return _HIDDEN, name
        if path.startswith(self._torch):
            return (_HIDDEN if path.endswith(_PLUMBING) else _TORCH), os.path.join("torch", path[len(self._torch[0]) :])
        inside = next((path[len(folder) :] for folder in self._installed if path.startswith(folder)), None)
        if inside := inside or ((match := _INSIDE_PACKAGES.fullmatch(path)) and match[1]):
            return (_USER if path.startswith(self._user_code) else _LIBRARY), inside
        if path.startswith(self._standard) and path not in self._user_code:
            return _HIDDEN, name
        if self._is_generated(path):
            return _LIBRARY, GENERATED
        return _USER, os.path.relpath(path, self._root)

    def _is_generated(self, path: str) -> bool:
        """Return whether a program wrote this file. Code that a job copies and then runs is still the user's."""
        if path.startswith(self._user_code) or path == self._script or _JUPYTER_CELL_FOLDER in path:
            return False
        if path.startswith(os.path.join(os.path.dirname(self._script), "")):
            return self._is_new(path) and not self._is_new(self._script)
        is_cached = path.startswith(self._caches) and not os.path.join(self._root, "").startswith(self._caches)
        is_gone = not path.startswith(self._root) and not os.path.exists(path.partition(CELL_MARK)[0])
        return is_cached or is_gone or self._is_new(path)

    def _is_new(self, path: str) -> bool:
        """A file with a date in the future, as from an archive or another machine's clock, is not new."""
        return os.path.isfile(path) and self._started <= os.path.getmtime(path) <= time.time()
