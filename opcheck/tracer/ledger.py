"""Distinct calls and their counts. Memory follows the lines of a program, not its steps."""

import os
import threading
import uuid
from collections.abc import Callable
from typing import Any, NamedTuple

from opcheck.tracer.places import Line, Origin

MAX_CASES = 2  # for one line
LOOK_FOR_CASES = 8  # among its first calls
Emit = Callable[[dict[str, Any]], None]


class Key(NamedTuple):
    op: str
    dtype: str
    phase: str
    gradient: bool
    user: Line
    library: Line | None
    view: bool
    also: tuple[str, ...]
    holds: tuple[str, ...]
    widened: bool
    on_device: bool


class Entry:
    def __init__(self, key: Key, origins: dict[str, Origin], cases: list[dict[str, Any]]) -> None:
        self.key, self.origins, self.cases = key, origins, cases
        self.kernels: set[tuple[str, str]] = set()
        self.count = self.emitted = 0

    @property
    def wants_case(self) -> bool:
        return self.count < LOOK_FOR_CASES and len(self.cases) < MAX_CASES


class Ledger:
    """Records go out as they change, so a program that is killed keeps what was found. Of one id, the last holds."""

    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self._said: set[tuple[str, str]] = set()
        self.start_afresh()

    def start_afresh(self) -> None:
        """A forked child must not count its parent's calls again."""
        self._entries: dict[Key, Entry] = {}
        self._process = f"{os.getpid()}-{uuid.uuid4().hex[:8]}"
        self._lock = threading.RLock()

    def entry(self, key: Key, origins: dict[str, Origin], cases: list[dict[str, Any]] | None = None) -> Entry:
        return self._entries.get(key) or self._entries.setdefault(key, Entry(key, origins, cases or []))

    def add(self, entry: Entry, calls: int, kernels: list[tuple[str, str]], case: dict[str, Any] | None = None) -> None:
        with self._lock:
            entry.count = max(entry.count + calls, 1)
            changed = not entry.kernels.issuperset(kernels)
            entry.kernels.update(kernels)
            if case and case not in entry.cases:
                entry.cases.append(case)
                changed = True
            if changed or entry.count >= 8 * entry.emitted:
                self._write(entry)

    def say(self, kind: str, text: str) -> None:
        """A fact about the whole run, once."""
        if (kind, text) not in self._said:
            self._said.add((kind, text))
            self._emit({kind: text})

    def flush(self) -> None:
        with self._lock:
            for entry in list(self._entries.values()):
                if entry.count > entry.emitted:
                    self._write(entry)

    def _write(self, entry: Entry) -> None:
        entry.emitted = entry.count
        call = {"count": entry.count, "origins": entry.origins, "kernels": sorted(entry.kernels), "cases": entry.cases}
        self._emit({"id": f"{self._process}-{id(entry)}", "call": {**entry.key._asdict(), **call}})
