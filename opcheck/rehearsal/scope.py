"""Says which paths a rehearsal protects, and which folders are temporary or hold downloads."""

import os
import re
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from enum import Enum, auto
from pathlib import Path

SHARED_MEMORY = "/dev/shm"
_KERNEL_FOLDERS = ("/proc", "/sys")  # they hold no files, and `machine.py` refuses a change to their settings
_TEMPORARY_FOLDERS = ("/tmp", "/var/tmp", SHARED_MEMORY)
HUB_REPOSITORY = re.compile(r"/(models|datasets|spaces)--[^/]+(?=/(blobs|snapshots|refs|trees|\.no_exist)(/|$))")


class Scope:
    """Every path is protected but those that are given as kept. The rule of the nearest folder holds for a path."""

    def __init__(self, kept: Iterable[str], protected: Iterable[str] = ()) -> None:
        self._kept = {os.path.realpath(path) for path in (*_KERNEL_FOLDERS, *kept) if os.path.exists(path)}
        self._protected = {"/", *protected}

    def protecting(self, folder: str) -> "Scope":
        """Return this scope with a protected folder inside a kept one."""
        return Scope(self._kept, [*self._protected, folder])

    def keeps(self, path: str) -> bool:
        """Return whether the job gets the real path. The path must be absolute, and pass through no link."""
        while path not in self._protected:
            if path in self._kept:
                return True
            path = path.rpartition("/")[0] or "/"
        return False

    def borders(self) -> list[str]:
        """Return the paths whose rule differs from their folder's."""
        named = sorted(self._kept | self._protected)
        return [path for path in named if self.keeps(path) != self.keeps(os.path.dirname(path))]


class FolderKind(Enum):
    """What a folder is for. That decides whether a new file in it is kept."""

    ORDINARY = auto()
    TEMPORARY = auto()
    CACHE = auto()  # of downloads


class Folders:
    """The kinds of folder for a job that starts in the current one. The nearest folder with a kind decides."""

    def __init__(self, environment: Mapping[str, str], user_code: Iterable[str]) -> None:
        """`own` holds the job's script or its package."""
        here = os.getcwd()
        home = os.path.expanduser("~")
        code = [path if os.path.isdir(path) else os.path.dirname(path) for path in map(os.path.realpath, user_code)]
        repositories = [str(folder) for folder in Path(here).parents if (folder / ".git").exists()]
        self.temporary = temporary_folders()
        self._kinds = dict.fromkeys(self.temporary, FolderKind.TEMPORARY)
        self._kinds |= dict.fromkeys(map(os.path.realpath, _download_caches(environment, home)), FolderKind.CACHE)
        for folder in map(os.path.realpath, (home, sys.prefix, *code, *repositories)):
            if folder not in map(os.path.realpath, _TEMPORARY_FOLDERS):
                self._kinds[folder] = FolderKind.ORDINARY
        self._kinds[here] = FolderKind.ORDINARY

    def kind_of(self, path: str) -> FolderKind:
        """Return the kind of folder that a path is in. Hugging Face's layout shows a cache that the job has chosen."""
        repository = HUB_REPOSITORY.search(path)
        while path not in self._kinds and path != "/":
            if repository and len(path) == repository.end():
                return FolderKind.CACHE
            path = os.path.dirname(path)
        return self._kinds.get(path, FolderKind.ORDINARY)


def temporary_folders() -> list[str]:
    """Return the temporary folders that this machine has."""
    folders = (*_TEMPORARY_FOLDERS, tempfile.gettempdir())
    return list(dict.fromkeys(os.path.realpath(folder) for folder in folders if os.path.isdir(folder)))


def is_beneath(path: str, folder: str) -> bool:
    """Return whether a path is inside a folder, and is not that folder."""
    return path != folder and is_within(path, folder)


def is_within(path: str, folder: str) -> bool:
    """Return whether a path is a folder, or is inside it."""
    return path == folder or path.startswith(f"{folder.rstrip('/')}/")


def _download_caches(environment: Mapping[str, str], home: str) -> Iterator[str]:
    """Yield the folders into which the usual libraries download models."""

    def folder(variable: str, default: str = "") -> str:
        return os.path.expanduser(environment.get(variable) or default)

    caches = folder("XDG_CACHE_HOME", f"{home}/.cache")
    hugging_face = folder("HF_HOME", f"{caches}/huggingface")
    yield folder("HF_HUB_CACHE", folder("HUGGINGFACE_HUB_CACHE", f"{hugging_face}/hub"))
    yield folder("HF_XET_CACHE", f"{hugging_face}/xet")
    yield folder("TORCH_HOME", f"{caches}/torch") + "/hub"
    yield folder("MODELSCOPE_CACHE", f"{home}/.cache/modelscope")
    yield from (f"{caches}/whisper", f"{home}/.cache/clip")
