"""Hands a process's facts to the command as they come, so that a killed program keeps what was found."""

import os
from collections.abc import Callable
from typing import TypeVar

from opcheck.core.facts import Caveat, Fact, Started, TorchLoaded

F = TypeVar("F", bound=Fact)


class FactLog:
    def __init__(self, write: Callable[[Fact], None]) -> None:
        self._write = write
        self._started_in = 0  # the process that has said that it started
        self._command = ""
        self._said: set[Fact] = set()
        self.lately_said: set[Fact] = set()  # also those that were said before; its reader clears it
        self.on_flush: list[Callable[[], None]] = []  # each writes what it has held back
        self.on_fork: list[Callable[[], None]] = []  # each runs in a forked child
        size = os.environ.get("WORLD_SIZE", "1")
        rank = os.environ.get("RANK", "")
        self.rank = int(rank) if rank.isdecimal() and size != "1" else None

    def start(self, command: str) -> None:
        """Say that this process has started. A forked one says so before its first fact."""
        self._started_in = os.getpid()
        self._command = command
        self._write(Started(command, bool(self.said(TorchLoaded))))

    def write(self, fact: Fact) -> None:
        if self._command and self._started_in != os.getpid():
            self.start(self._command)
        self._write(fact)

    def say(self, fact: Fact) -> None:
        """Write a fact, unless it has been said already."""
        self.lately_said.add(fact)
        if fact not in self._said:
            self._said.add(fact)
            self.write(fact)

    def said(self, kind: type[F]) -> list[F]:
        """Return the facts of one kind that this process has said, or the one that it is a fork of."""
        return [fact for fact in list(self._said) if isinstance(fact, kind)]

    def note(self, words: str) -> None:
        self.say(Caveat(words))

    def note_missing(self, name: str) -> None:
        """Note that a name which opcheck replaces is not there."""
        self.note(f"opcheck expects to replace {name}, which this release lacks, so the run may differ")

    def flush(self) -> None:
        for write in self.on_flush:
            write()

    def forked(self) -> None:
        for action in self.on_fork:
            action()
