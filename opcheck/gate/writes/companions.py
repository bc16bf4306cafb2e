"""Finds the changes that belong to a file which is not replaced. Keeping them alone would change its meaning."""

import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from opcheck.rehearsal.changes import PathChange, is_folder
from opcheck.rehearsal.scope import is_within

_LOG_SUFFIXES = (".log", ".txt", ".out", ".err", ".xml", ".html")
_SEPARATORS = ".-_"


def is_log(change: PathChange) -> bool:
    """Return whether a change is a log or a report in a folder that was there. In a new folder it may be data."""
    has_log_suffix = change.path.lower().endswith(_LOG_SUFFIXES)
    return has_log_suffix and os.path.isdir(os.path.dirname(change.path)) and change.is_text()


def companions_among(
    wanted: Sequence[PathChange], held: Sequence[PathChange], shared_folders: Collection[str]
) -> Iterator[PathChange]:
    """Yield the changes in `wanted` that must be held too.

    A file belongs to another if it has that file's name and more, as `runs.db-wal` has, or only another extension,
    as `data.idx` has beside `data.bin`. A folder is taken for one database or one checkpoint, unless it is one of
    the `shared_folders` or above one.
    """
    old = [change for change in held if change.real and not is_folder(change.real) and not is_log(change)]
    stems = {os.path.splitext(change.path)[0] for change in old}
    folders = {os.path.dirname(change.path) for change in old}
    folders = {folder for folder in folders if not any(is_within(shared, folder) for shared in shared_folders)}
    paths = {change.path for change in old}
    for change in wanted:
        is_named_alike = os.path.splitext(change.path)[0] in stems or not paths.isdisjoint(shorter_names(change.path))
        is_in_the_same_folder = not folders.isdisjoint(map(str, Path(change.path).parents))
        if (is_named_alike or is_in_the_same_folder) and not is_log(change):
            yield change


def shorter_names(path: str) -> list[str]:
    """Return the paths that a file may belong to by its name: `runs` and `runs.db` for `runs.db-wal`."""
    name_starts = path.rindex("/") + 1
    return [path[:index] for index in range(name_starts + 1, len(path)) if path[index] in _SEPARATORS]
