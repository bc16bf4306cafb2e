"""Makes a rehearsal's changes real. Each file is replaced in one step, and only once all of them could be copied."""

import contextlib
import os
import shutil
import stat
import uuid
from collections.abc import Sequence
from pathlib import Path

from opcheck.core.errors import OpcheckError
from opcheck.rehearsal.changes import PathChange, is_folder


def keep(changes: Sequence[PathChange]) -> None:
    """Apply changes that are in the order of their paths."""
    files = [change for change in changes if can_be_copied(change)]
    # A file that became a folder, or the reverse, must go before its successor can come.
    swapped = {
        change.path
        for change in changes
        if change.real and change.rehearsed and is_folder(change.real) != is_folder(change.rehearsed)
    }
    drafts: dict[str, str] = {}
    path = ""
    try:
        # A file that the job renamed is still read from its old place, so all is copied before anything is replaced.
        for change in files:
            path = change.path
            drafts[path] = os.path.join(_nearest_folder(path), f".opcheck-{uuid.uuid4().hex}.tmp")
            _copy(change, drafts[path])
        for change in reversed(changes):
            path = change.path
            if change.real and not swapped.isdisjoint(map(str, (path, *Path(path).parents))):
                _delete(change)
        for change in changes:
            path = change.path
            if change.rehearsed and is_folder(change.rehearsed):
                os.makedirs(path, change.rehearsed.st_mode | stat.S_IRWXU, exist_ok=True)
            elif path in drafts:
                os.makedirs(os.path.dirname(path), exist_ok=True)
                os.replace(drafts[path], path)
        for change in reversed(changes):
            path = change.path
            if not change.rehearsed:
                _delete(change)
    except OSError as error:
        raise OpcheckError(f"cannot keep what the job wrote to {path}: {error.strerror or error}") from None
    finally:
        for draft in drafts.values():
            with contextlib.suppress(OSError):
                os.unlink(draft)


def can_be_copied(change: PathChange) -> bool:
    """Return whether the job has left a file or a link there."""
    return change.is_file or (change.rehearsed is not None and stat.S_ISLNK(change.rehearsed.st_mode))


def _nearest_folder(path: str) -> str:
    """Return the nearest real folder above a path, which is on the same disk."""
    folder = os.path.dirname(path)
    while not os.path.isdir(folder) or os.path.realpath(folder) != folder:
        folder = os.path.dirname(folder)
    return folder


def _copy(change: PathChange, draft: str) -> None:
    shutil.copy2(change.source, draft, follow_symlinks=False)
    if change.real:
        with contextlib.suppress(PermissionError):
            os.lchown(draft, change.real.st_uid, change.real.st_gid)


def _delete(change: PathChange) -> None:
    """Delete a path, unless it is gone already, or its folder has been replaced by a link."""
    folder = os.path.dirname(change.path)
    if os.path.realpath(folder) == folder and os.path.lexists(change.path):
        (os.rmdir if is_folder(change.real) else os.unlink)(change.path)
