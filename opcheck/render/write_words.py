"""The line of a verdict that says what a job wrote, and what was kept."""

import os
from collections.abc import Iterable

from opcheck.core.text import some_of
from opcheck.gate.writes import Writes
from opcheck.rehearsal.scope import HUB_REPOSITORY

_MAX_PATHS = 2


def writes_in_words(writes: Writes) -> list[str]:
    """Return one line on the paths that a job changed, and on what became of them. Return none if it changed none."""
    deleted = set(writes.deleted)
    written = [path for path in writes.paths if path not in deleted]
    changes = [f"{verb} {_named(paths)}" for verb, paths in (("wrote", written), ("deleted", writes.deleted)) if paths]
    if not changes:
        return []
    return [f"the job {' and '.join(changes)}; {_outcome(writes)}"]


def _outcome(writes: Writes) -> str:
    held = sorted(set(writes.paths) - set(writes.kept))
    if not held:
        if writes.are_made_up:
            return "that was kept, although the run had made-up values"
        return "that was kept"
    if writes.held_because:
        outcome = f"{_named(held)} stayed as before, since {writes.held_because}"
        if writes.kept:
            return f"{outcome}; the rest was kept: {_named(writes.kept)}"
        return outcome
    if writes.kept:
        return f"only this was kept: {_named(writes.kept)}"
    return "nothing was kept"


def _named(paths: Iterable[str]) -> str:
    """Return some of the paths, those in the current folder first. A repository in a hub's cache counts as one."""
    names = []
    for path in sorted(paths, key=os.path.isabs):
        repository = HUB_REPOSITORY.search(path)
        names.append(f"files in {path[: repository.end()]}" if repository else path)
    return some_of(dict.fromkeys(names), _MAX_PATHS)
