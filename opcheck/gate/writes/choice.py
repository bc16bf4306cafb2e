"""Chooses which of a run's changes become real."""

import contextlib
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from opcheck.core.errors import OpcheckError
from opcheck.gate.writes.companions import companions_among, is_log, shorter_names
from opcheck.gate.writes.downloads import Downloads
from opcheck.rehearsal.changes import PathChange, is_folder
from opcheck.rehearsal.keeping import can_be_copied, keep
from opcheck.rehearsal.scope import FolderKind, Folders

_BYTECODE = re.compile(r"/__pycache__(/|$)")
_INSTALLED_BYTECODE = re.compile(r"/(site|dist)-packages/(.*/)?__pycache__/[^/]*\.pyc$")
_INSTALLED_SOURCE = re.compile(r"/(site|dist)-packages/.*\.py$")
_HUB_BOOKKEEPING = re.compile(r"/\.locks?(/|$)|\.lock$|/CACHEDIR\.TAG$|/xet/|/trees/\w+\.json$")
_MAX_LINKS = 40


class Doubts(NamedTuple):
    """Why what a run wrote may be worse than the files that are there."""

    made_up: bool = False
    cut_short: bool = False
    failed: bool = False
    saved_from_an_emulated_card: bool = False  # such a file names a device that this machine lacks
    was_refused: bool = False  # a server or a pipe was out of its reach
    has_used_network: bool = False

    @property
    def reason_to_replace_nothing(self) -> str:
        if self.made_up:
            return "the run had made-up values"
        if self.cut_short:
            return "the run was cut short"
        return "the job failed" if self.failed else ""


class RunWrites:
    """The changes of one run. They can be kept for as long as its rehearsal is open."""

    def __init__(
        self, changes: Sequence[PathChange], folders: Folders, doubts: Doubts, downloads: Downloads, started_at: int
    ) -> None:
        self._folders = folders
        self._downloads = downloads
        self._started_at = started_at
        self.doubts = doubts
        self._bytecode = _new_installed_bytecode(changes)
        self._kinds = {change.path: folders.kind_of(change.path) for change in changes}
        self.changes = self._worth_naming(changes)
        self.kept: set[str] = set()
        self.reasons: dict[str, str] = {}  # why --keep-writes has held each path back

    def keep_downloads(self) -> None:
        """Keep the downloads in caches, and the bytecode of installed packages, so that no later run waits for them."""
        with contextlib.suppress(OpcheckError):  # it can be made again
            keep(self._bytecode)
        new = self._new_in(FolderKind.CACHE)
        if not new:
            return
        is_trusted = self._is_trusted(new) and not self.doubts.saved_from_an_emulated_card
        if is_trusted and self._downloads.are_all_among([change for change in self.changes if change.is_file]):
            self._keep_if_possible(self._without_companions(new))
        else:
            self._keep_if_possible(self._whole_downloads_among(new))

    def keep_temporary_files(self) -> None:
        """Keep the new files in temporary folders. A doubtful run keeps only its whole downloads and its logs."""
        new = self._new_in(FolderKind.TEMPORARY)
        if not self._is_trusted(new):
            logs = [change for change in new if is_log(change) and not self._downloads.is_cut_short(change)]
            new = [*self._whole_downloads_among(new), *logs]
        self._keep_if_possible(self._without_companions(new))

    def keep_all_that_is_safe(self) -> None:
        """Keep every change that cannot spoil a file, for --keep-writes."""
        pending = [change for change in self.changes if change.path not in self.kept]
        reasons = {change.path: reason for change in pending if (reason := self._reason_to_hold(change))}
        wanted = [change for change in pending if change.path not in reasons]
        held = [change for change in pending if change.path in reasons]
        for change in companions_among(wanted, held, self._shared_folders):
            reasons[change.path] = next(iter(reasons.values()))
        _spread_to_folders(reasons, pending)
        chosen = [change for change in pending if change.path not in reasons]
        keep(chosen)
        self.kept |= {change.path for change in chosen}
        self.reasons = reasons

    def _reason_to_hold(self, change: PathChange) -> str:
        doubt = self.doubts.reason_to_replace_nothing
        if doubt and (change.real or _belongs_to_an_old_file(change)):
            return doubt
        if change.is_file and self._downloads.is_cut_short(change):
            return "a download was cut short"
        if not change.real and can_be_copied(change) and self._kinds[change.path] is FolderKind.CACHE:
            return "a download cache keeps only whole downloads"
        if change.real and self.doubts.saved_from_an_emulated_card and not change.is_text():
            return "the run saved tensors from an emulated card"
        if self._has_changed_meanwhile(change):
            return "something else changed them during the run"
        return ""

    def _has_changed_meanwhile(self, change: PathChange) -> bool:
        """Return whether another program has written the real path since the run began. A new folder may be shared."""
        if not change.real and is_folder(change.rehearsed):
            return False
        with contextlib.suppress(OSError):
            return os.lstat(change.path).st_ctime_ns > self._started_at
        return False

    def _worth_naming(self, changes: Sequence[PathChange]) -> list[PathChange]:
        """Leave out bytecode, and what libraries leave behind in temporary folders and caches."""
        named = []
        for change in changes:
            kind = self._kinds[change.path]
            is_new_scratch = kind is not FolderKind.ORDINARY and not change.real
            is_bookkeeping = kind is FolderKind.CACHE and _HUB_BOOKKEEPING.search(change.path)
            if is_new_scratch and (is_bookkeeping or not can_be_copied(change)):
                continue
            if not _BYTECODE.search(change.path):
                named.append(change)
        needed = {folder for change in named for folder in _parents(change.path)}
        named_paths = {change.path for change in named}
        return [change for change in changes if change.path in needed or change.path in named_paths]

    def _new_in(self, kind: FolderKind) -> list[PathChange]:
        """Return the new files and links in folders of one kind, unless something old is in their way."""
        replaced = {change.path for change in self.changes if change.real}
        files = [change for change in self.changes if can_be_copied(change) and self._kinds[change.path] is kind]
        new = [change for change in files if not change.real and not os.path.lexists(change.path)]
        return [change for change in new if replaced.isdisjoint(_parents(change.path))]

    def _is_trusted(self, new: list[PathChange]) -> bool:
        """Return whether nothing suggests that one of these files is made up or unfinished."""
        doubts = self.doubts
        if doubts.reason_to_replace_nothing or doubts.was_refused or not self._downloads.are_finished:
            return False
        # A request that fails leaves the file that was opened for it empty.
        return not doubts.has_used_network or all(change.size for change in new)

    def _whole_downloads_among(self, new: list[PathChange]) -> list[PathChange]:
        """Return the files that are whole downloads, and the links that lead to these or to an old file."""
        files = [change for change in new if change.is_file and self._downloads.is_whole(change)]
        links = {change.path: change for change in new if not change.is_file}
        whole = {change.path for change in files}
        targets = ((link, _end_of_link(link, links)) for link in links.values())
        return [*files, *(link for link, target in targets if target in whole or os.path.exists(target))]

    def _without_companions(self, new: list[PathChange]) -> list[PathChange]:
        old = [change for change in self.changes if change.real]
        held = {change.path for change in companions_among(new, old, self._shared_folders)}
        held |= {change.path for change in new if _belongs_to_an_old_file(change)}
        held -= {change.path for change in self._whole_downloads_among(new) if change.is_file}
        return [change for change in new if change.path not in held]

    @property
    def _shared_folders(self) -> list[str]:
        return [os.getcwd(), *self._folders.temporary]

    def _keep_if_possible(self, files: list[PathChange]) -> None:
        """Keep new files, with their folders. The verdict does not depend on them, so an error only leaves them out."""
        wanted = {path for change in files for path in (change.path, *_parents(change.path))}
        chosen = [change for change in self.changes if change.path in wanted and not change.real]
        with contextlib.suppress(OpcheckError):
            keep(chosen)
        self.kept |= {change.path for change in chosen if os.path.lexists(change.path)}


def _parents(path: str) -> list[str]:
    return list(map(str, Path(path).parents))


def _spread_to_folders(reasons: dict[str, str], pending: list[PathChange]) -> None:
    """Hold back what would go into a folder that is not made, and each old folder in which something stays."""
    for change in pending:
        above = [reasons[folder] for folder in _parents(change.path) if folder in reasons]
        if change.rehearsed and above:
            reasons.setdefault(change.path, above[0])
    existing = {change.path for change in pending if change.real}
    for path, reason in list(reasons.items()):
        reasons |= dict.fromkeys(existing.intersection(_parents(path)), reason)


def _belongs_to_an_old_file(change: PathChange) -> bool:
    """Return whether a new file is named after an old one. A journal changes a database that was never written."""
    return change.is_file and any(map(os.path.isfile, shorter_names(change.path))) and not is_log(change)


def _end_of_link(link: PathChange, links: dict[str, PathChange]) -> str:
    """Return the path that a new link leads to, through other new links."""
    path = link.path
    for _ in range(_MAX_LINKS):
        if path in links:
            path = os.path.normpath(os.path.join(os.path.dirname(path), os.readlink(links[path].source)))
    return path


def _new_installed_bytecode(changes: Sequence[PathChange]) -> list[PathChange]:
    """Without this, a torch that was installed with no bytecode would be compiled again in every run."""
    if any(_INSTALLED_SOURCE.search(change.path) for change in changes):
        return []
    new = [change for change in changes if change.is_file and not change.real]
    return [change for change in new if _INSTALLED_BYTECODE.search(change.path)]
