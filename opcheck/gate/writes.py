"""What a job wrote, and which of it `--keep-writes` may let through."""

import os
import stat
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from opcheck.core.text import path_as_text
from opcheck.rehearsal.changes import PathChange
from opcheck.rehearsal.keeping import keep
from opcheck.rehearsal.scope import is_beneath

_ENOUGH_TO_TELL_TEXT = 2**16  # bytes


class Writes(Struct, frozen=True, kw_only=True):
    """The paths that a job changed. One that is in the current folder counts from there."""

    paths: tuple[str, ...] = ()
    deleted: tuple[str, ...] = ()  # those of them that it deleted
    kept: tuple[str, ...] | None = None  # those that were let through; None without --keep-writes
    held_because: str = ""  # why the others were not
    are_made_up: bool = False  # those that were let through may hold made-up values


class Doubts(NamedTuple):
    """Why what a run wrote may be worse than the files that are there."""

    made_up: bool = False
    cut_short: bool = False
    saved_from_an_emulated_card: bool = False  # such a file names a device that this machine lacks


def discarded(changes: Sequence[PathChange]) -> Writes:
    """Return the writes of a run whose changes are all thrown away."""
    return Writes(paths=_names(changes), deleted=_names([change for change in changes if not change.rehearsed]))


def let_through(changes: Sequence[PathChange], doubts: Doubts, started_at: int) -> Writes:
    """Make real those changes that cannot spoil a file, and return the writes."""
    held: dict[str, str] = {}
    for change in changes:
        above = (held[folder] for folder in map(str, Path(change.path).parents) if folder in held)
        is_in_a_held_place = bool(change.rehearsed) and next(above, "")
        if reason := is_in_a_held_place or _reason_to_hold(change, doubts, started_at):
            held[change.path] = reason
    existing = {change.path for change in changes if change.real}
    for path, reason in list(held.items()):  # a folder cannot go while something in it stays
        held |= dict.fromkeys(existing.intersection(map(str, Path(path).parents)), reason)
    keep([change for change in changes if change.path not in held])
    everything = discarded(changes)
    kept = set(everything.paths) - set(map(_shown, held))
    because = " or ".join(dict.fromkeys(held.values()))
    return replace(everything, kept=tuple(sorted(kept)), held_because=because, are_made_up=doubts.made_up)


def _reason_to_hold(change: PathChange, doubts: Doubts, started_at: int) -> str:
    """Return why a path that exists must stay as it is, or nothing. A new path is always let through."""
    if not change.real:
        return ""
    if doubts.made_up:
        return "the run had made-up values"
    if doubts.cut_short:
        return "the run was cut short"
    if doubts.saved_from_an_emulated_card and not _is_text(change):
        return "the run saved tensors from an emulated card"
    return "something else changed them during the run" if change.real.st_ctime_ns > started_at else ""


def _is_text(change: PathChange) -> bool:
    """Return whether the job left a text file there, such as a log or a report."""
    if not change.rehearsed or not stat.S_ISREG(change.rehearsed.st_mode):
        return False
    with open(change.source, "rb") as file:
        return b"\0" not in file.read(_ENOUGH_TO_TELL_TEXT)


def _names(changes: Sequence[PathChange]) -> tuple[str, ...]:
    """Return the paths as they are shown. A folder is left out if something in it is listed."""
    parents = {os.path.dirname(change.path) for change in changes}
    return tuple(sorted({_shown(change.path) for change in changes if change.path not in parents}))


def _shown(path: str) -> str:
    return path_as_text(os.path.relpath(path) if is_beneath(path, os.getcwd()) else path)
