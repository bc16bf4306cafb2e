"""Which folders keep a job's writes. All others are protected."""

import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

_SYSTEM_FOLDERS = ("/dev", "/proc", "/sys", "/run")  # devices, processes and sockets, which are nobody's documents
_REMOVABLE_DISKS = "/run/media"
_TEMPORARY_FOLDERS = ("/tmp", "/var/tmp", "/dev/shm")
_INSIDE_A_HUB_CACHE = re.compile(r"/models--[^/]+--[^/]+/|/models--[^/]+/(blobs|snapshots|refs)/")


class Scope:
    """The rule of the nearest folder holds for a path. A folder that is given as both kinds is protected."""

    def __init__(self, kept: Iterable[str], protected: Iterable[str], caches: Iterable[str] = ()) -> None:
        self._caches = tuple(map(os.path.realpath, caches))
        self._absent_caches = [cache for cache in self._caches if not os.path.exists(cache)]
        self._kept = {os.path.realpath(folder) for folder in (*kept, *self._caches) if os.path.isdir(folder)}
        self._protected = {os.path.realpath(folder) for folder in ("/", *protected) if os.path.isdir(folder)}
        self._kept -= self._protected

    def protecting(self, folder: str) -> "Scope":
        """Return this scope with one more protected folder."""
        return Scope(self._kept, [*self._protected, folder], self._caches)

    def keeps(self, path: str) -> bool:
        """Return whether writes to this path are real. The path must be absolute, and pass through no link."""
        while path not in self._protected:
            if path in self._kept:
                return True
            path = path.rpartition("/")[0] or "/"
        return False

    def borders(self) -> list[str]:
        """Return the folders whose rule differs from their parent's."""
        named = sorted(self._kept | self._protected)
        return [folder for folder in named if self.keeps(folder) != self.keeps(os.path.dirname(folder))]

    def is_download(self, path: str) -> bool:
        """Return whether a path is in a cache that was not there at the start, or that only the job knew of."""
        if any(is_beneath(path, cache) for cache in self._absent_caches):
            return True
        found = _INSIDE_A_HUB_CACHE.search(path)
        return found is not None and not any(f"{folder}/".startswith(path[: found.end()]) for folder in self._protected)


def is_beneath(path: str, folder: str) -> bool:
    """Return whether a path is inside a folder, and is not that folder."""
    return path != folder and path.startswith(os.path.join(folder, ""))


def scope_for(environment: Mapping[str, str], own: Iterable[str], store: str) -> Scope:
    """Return the scope of a job that starts in the current folder. `own` holds its script or its package."""
    usual = list(map(os.path.realpath, _TEMPORARY_FOLDERS))
    here, home = os.getcwd(), os.path.expanduser("~")
    code = [path if os.path.isdir(path) else os.path.dirname(path) for path in map(os.path.realpath, own)]
    repositories = [str(folder) for folder in Path(here).parents if (folder / ".git").exists()]
    nearby = [folder for folder in (os.path.realpath(home), *code, *repositories) if folder not in usual]
    caches = _download_caches(environment, home)
    return Scope([*_SYSTEM_FOLDERS, *usual, tempfile.gettempdir(), store], [here, _REMOVABLE_DISKS, *nearby], caches)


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
