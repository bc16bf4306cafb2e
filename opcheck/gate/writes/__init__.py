"""What a job wrote, and which of it is kept."""

import os
from collections.abc import Collection, Iterable, Sequence

from msgspec import Struct

from opcheck.core.text import path_as_text
from opcheck.rehearsal.changes import PathChange
from opcheck.rehearsal.scope import is_beneath


class Writes(Struct, frozen=True, kw_only=True):
    """The paths that a job changed. One that is in the current folder counts from there."""

    paths: tuple[str, ...] = ()
    deleted: tuple[str, ...] = ()  # those of them that it deleted
    kept: tuple[str, ...] = ()  # those of them that became real
    held_because: str = ""  # why --keep-writes left the others as they were; it is empty without that option
    are_made_up: bool = False  # what --keep-writes let through may hold made-up values


def writes_of(
    changes: Sequence[PathChange], kept: Collection[str], reasons: Iterable[str] = (), are_made_up: bool = False
) -> Writes:
    """Return the writes to show. A folder is left out if something in it is listed."""
    parents = {os.path.dirname(change.path) for change in changes}
    listed = [change for change in changes if change.path not in parents]
    return Writes(
        paths=_names(listed),
        deleted=_names(change for change in listed if not change.rehearsed),
        kept=_names(change for change in listed if change.path in kept),
        held_because=" or ".join(dict.fromkeys(reasons)),
        are_made_up=are_made_up,
    )


def _names(changes: Iterable[PathChange]) -> tuple[str, ...]:
    here = os.getcwd()
    paths = (os.path.relpath(change.path) if is_beneath(change.path, here) else change.path for change in changes)
    return tuple(sorted(set(map(path_as_text, paths))))
