"""Distinct calls and their counts. Its memory grows with the lines of a program, not with its steps."""

import os
import threading
import uuid
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from opcheck.tracer.places import Birthplace, Place

MAX_CASES = 2  # for one line, to replay
MAX_FORMS = 64  # for one line, to check limits against
LOOK_FOR_CASES = 8  # among its first calls
Emit = Callable[[dict[str, Any]], None]


class CallKey(NamedTuple):
    """What makes a call distinct. `Call` in the trace's format explains each field."""

    op: str
    dtype: str
    phase: str
    gradient: bool
    user: Place
    library: Place | None
    view: bool
    also: tuple[str, ...]
    holds: tuple[str, ...]
    widened: bool
    on_device: bool
    layout: str = ""
    rank: int = 0
    backends: tuple[str, ...] = ()


def _running_test() -> str:
    """Return the test that pytest is running, without its parameters, which may be data."""
    return os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" (")[0].partition("[")[0]


class Tally:
    """What is known so far of one distinct call."""

    def __init__(self, key: CallKey, forward: "Tally | None") -> None:
        self.key = key
        self.origins: dict[str, Birthplace] = forward.origins if forward else {}
        self.cases: list[dict[str, Any]] = forward.cases if forward else []
        self.forms: list[dict[str, Any]] = forward.forms if forward else []
        self.test: str = forward.test if forward else _running_test()
        self.signatures: set[Hashable] = set()  # of the arguments that have been seen
        self.kernels: set[tuple[str, str]] = set()
        self.is_sampled = False  # some calls have arguments that no case or form shows
        self.count = self.emitted = 0

    @property
    def wants_case(self) -> bool:
        """Return whether this line still needs a case to replay."""
        return self.count < LOOK_FOR_CASES and len(self.cases) < MAX_CASES


class Ledger:
    """Writes each record as it changes, so a killed program keeps what was found. The last record of an id counts."""

    def __init__(self, emit: Emit) -> None:
        self._write_record = emit
        self._started_in = 0  # the process that has said that it started
        self._command = ""
        self._said: set[tuple[str, Hashable]] = set()
        self.before_flush: list[Callable[[], None]] = []
        self.repeats: dict[Any, Any] = {}  # the recorder's shortcuts to tallies
        self.start_afresh()

    def start(self, command: str) -> None:
        """Say that this process has started. A forked one says so before its first record."""
        self._started_in, self._command = os.getpid(), command
        self._write_record({"started": {"command": command, "with torch": self.has_said_any("torch")}})

    def emit(self, record: dict[str, Any]) -> None:
        if self._command and self._started_in != os.getpid():
            self.start(self._command)
        self._write_record(record)

    def start_afresh(self) -> None:
        """Forget the calls. A forked child must not count its parent's calls again."""
        self._tallies: dict[CallKey, Tally] = {}
        self.repeats.clear()
        self._process = f"{os.getpid()}-{uuid.uuid4().hex[:8]}"
        self._lock = threading.RLock()

    def tally(self, key: CallKey, forward: Tally | None = None) -> Tally:
        """Return a call's tally. That of a gradient shares what is known of its forward call."""
        return self._tallies.get(key) or self._tallies.setdefault(key, Tally(key, forward))

    def add(self, tally: Tally, calls: int, kernels: list[tuple[str, str]], changed: bool = False) -> None:
        with self._lock:
            tally.count = max(tally.count + calls, 1)
            changed = changed or not tally.kernels.issuperset(kernels)
            tally.kernels.update(kernels)
            if changed or tally.count >= 8 * tally.emitted:
                self._write(tally)

    def say(self, kind: str, fact: Hashable) -> None:
        """Record a fact about the whole run, once."""
        if (kind, fact) not in self._said:
            self._said.add((kind, fact))
            self.emit({kind: fact})

    def say_missing(self, name: str) -> None:
        """Record that a name which opcheck replaces is not there."""
        self.say("note", f"opcheck expects to replace {name}, which this release lacks, so the run may differ")

    def has_said_any(self, kind: str) -> bool:
        """Return whether a fact of this kind has been recorded."""
        return any(said == kind for said, _ in list(self._said))

    def flush(self) -> None:
        with self._lock:
            for prepare in self.before_flush:
                prepare()
            for tally in list(self._tallies.values()):
                if tally.count > tally.emitted:
                    self._write(tally)

    def _write(self, tally: Tally) -> None:
        tally.emitted = tally.count
        known = {name: getattr(tally, name) for name in ("count", "origins", "cases", "forms", "test")}
        call = {**tally.key._asdict(), **known, "kernels": sorted(tally.kernels), "sampled": tally.is_sampled}
        self.emit({"id": f"{self._process}-{id(tally)}", "call": call})
