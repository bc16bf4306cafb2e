"""Tells a whole download from one that was cut short, and from a file that the job made itself."""

import os
import re
from collections import Counter

from opcheck.core import facts
from opcheck.core.fingerprints import FIRST_BYTES, Fingerprint, fingerprint_of
from opcheck.gate.job_facts import JobFacts
from opcheck.rehearsal.changes import PathChange
from opcheck.rehearsal.scope import HUB_REPOSITORY

# Hugging Face notes each branch's commit, and each file that a repository lacks.
_HUB_BRANCH = re.compile(rf"{HUB_REPOSITORY.pattern}/refs/")
_HUB_ABSENT_FILE = re.compile(rf"{HUB_REPOSITORY.pattern}/\.no_exist/")
_COMMIT = re.compile(rb"[0-9a-f]{40,64}")


class Downloads:
    """What the Python processes of one run have received."""

    def __init__(self, said: JobFacts) -> None:
        ended = said.of(facts.DownloadEnded)
        started = Counter(fact.first_bytes for fact in said.of(facts.DownloadStarted))
        self._unfinished = {bytes.fromhex(start) for start in started - Counter(fact.first_bytes for fact in ended)}
        self._received = {
            Fingerprint(fact.size, fact.crc): bytes.fromhex(fact.first_bytes) for fact in ended if fact.size
        }
        self._hub_files = {fact.path: Fingerprint(fact.size, fact.crc) for fact in said.of(facts.HubFileDownloaded)}
        self._whole = {*self._received, *(found for found in self._hub_files.values() if found.size)}
        self._sizes = {fingerprint.size for fingerprint in self._whole}
        self._fingerprints: dict[str, Fingerprint | None] = {}

    @property
    def are_finished(self) -> bool:
        """Return whether the job has read each response to its end."""
        return not self._unfinished

    def are_all_among(self, files: list[PathChange]) -> bool:
        """Return whether each response is still in one of these files. If not, the job may have saved over it."""
        return self._whole <= set(map(self._fingerprint_of, files))

    def is_whole(self, file: PathChange) -> bool:
        """Return whether a file holds exactly what a server sent, or a hub's note on that."""
        if not file.size:
            return self._hub_files.get(file.path) == Fingerprint() or bool(_HUB_ABSENT_FILE.search(file.path))
        if _HUB_BRANCH.search(file.path):
            return bool(_COMMIT.fullmatch(file.read(FIRST_BYTES)))
        return self._fingerprint_of(file) in self._whole

    def is_cut_short(self, file: PathChange) -> bool:
        """Return whether a file holds the start of a response, and not all of it."""
        longer = {start for fingerprint, start in self._received.items() if fingerprint.size > file.size}
        starts = (longer | self._unfinished) - {b""}
        if not starts or not file.size or self.is_whole(file):
            return False
        head = file.read(FIRST_BYTES)
        return any(head.startswith(start) or start.startswith(head) for start in starts)

    def _fingerprint_of(self, file: PathChange) -> Fingerprint | None:
        """Return a file's fingerprint, or None if no download has its size. Reading a large file takes long."""
        if file.path not in self._fingerprints:
            is_worth_reading = file.size in self._sizes and os.access(file.source, os.R_OK)
            self._fingerprints[file.path] = fingerprint_of(file.source) if is_worth_reading else None
        return self._fingerprints[file.path]
