"""Distinct calls and their counts. Its memory grows with the lines of a program, not with its steps."""

import dataclasses
import os
import threading
import uuid
from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

from opcheck.core.commands import without_parameters
from opcheck.core.facts import CallCounted, FormSeen, Place
from opcheck.tracer.fact_log import FactLog
from opcheck.tracer.places import Birthplace

MAX_CASES = 2  # for one line, to replay
MAX_FORMS = 10_000  # for one line, to check limits against
LOOK_FOR_CASES = 8  # among its first calls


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
    """Return the test that pytest is running."""
    return without_parameters(os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" (")[0])


@dataclasses.dataclass
class Shapes:
    """The shapes that a layer's line has had in its first passes."""

    is_watched: bool = False
    passes: set[int] = dataclasses.field(default_factory=set)
    seen: set[Hashable] = dataclasses.field(default_factory=set)
    changes: int = 0  # the passes that brought a new one
    changed_at: int = -1


class LoggedCall:
    """What is known so far of one distinct call. A gradient shares what is known of its forward call."""

    def __init__(self, key: CallKey, forward: "LoggedCall | None") -> None:
        self.key = key
        self.id = uuid.uuid4().hex
        self.arguments_id: str = forward.id if forward else self.id  # its forms are written under this
        self.origins: dict[str, tuple[Birthplace, ...]] = forward.origins if forward else {}
        self.cases: list[dict[str, Any]] = forward.cases if forward else []
        self.test: str = forward.test if forward else _running_test()
        self.signatures: set[int] = set()  # hashes of the arguments that have been seen
        self.kernels: set[tuple[str, str]] = set()
        self.is_sampled = False  # some calls have arguments that no case or form shows
        self.count = self.written = 0
        self.count_before_test = 0
        self.bytes: int = forward.bytes if forward else 0  # that its first call read and wrote
        self.in_step = False
        self.sightings: dict[tuple[str, str], dict[str, Any]] = {}  # of slow patterns
        self.tries, self.shapes = 0, Shapes()  # the times that patterns were tried on it

    def place_in_the_step(self) -> None:
        self.in_step = True
        self.written = 0

    def add_sighting(self, sighting: dict[str, Any]) -> None:
        if (key := (sighting["pattern"], sighting["variant"])) not in self.sightings:
            self.sightings[key], self.written = sighting, 0

    @property
    def wants_sizes(self) -> bool:
        """Return whether a call with other sizes would still tell something new."""
        return self.wants_case or self.shapes.is_watched

    @property
    def wants_case(self) -> bool:
        """Return whether this line still needs a case to replay."""
        return self.count < LOOK_FOR_CASES and len(self.cases) < MAX_CASES

    def is_new(self, signature: Hashable) -> bool:
        """Return whether these arguments are new, and remember them while there is room."""
        if (key := hash(repr(signature))) in self.signatures:  # -1 and -2 have one hash, and their texts do not
            return False
        if len(self.signatures) <= MAX_FORMS:
            self.signatures.add(key)
        return True


class CallLog:
    """Writes each call as it changes, so that a killed program keeps what was found."""

    def __init__(self, log: FactLog) -> None:
        self._log = log
        log.on_flush.append(self._flush)
        log.on_fork.append(self._start_afresh)
        self._start_afresh()

    def _start_afresh(self) -> None:
        """A forked child must not count its parent's calls again."""
        self._calls: dict[CallKey, LoggedCall] = {}
        self._lock = threading.RLock()

    def entry(self, key: CallKey, forward: LoggedCall | None = None) -> LoggedCall:
        """Return what is known of a call."""
        return self._calls.get(key) or self._calls.setdefault(key, LoggedCall(key, forward))

    def add(self, logged: LoggedCall, calls: int, kernels: Iterable[tuple[str, str]], changed: bool = False) -> None:
        with self._lock:
            logged.count, known = max(logged.count + calls, 1), len(logged.kernels)
            logged.kernels.update(kernels)
            if changed or len(logged.kernels) > known or logged.count >= 8 * logged.written:
                self._write(logged)

    def add_form(self, logged: LoggedCall, form: dict[str, Any]) -> None:
        self._log.write(FormSeen(logged.id, form))

    def made_since_last_test(self) -> tuple[str, ...]:
        """Return the ids of the calls that were made since this was last asked."""
        made = [logged for logged in list(self._calls.values()) if logged.count > logged.count_before_test]
        for logged in made:
            logged.count_before_test = logged.count
        return tuple(logged.id for logged in made)

    def _flush(self) -> None:
        with self._lock:
            for logged in list(self._calls.values()):
                if logged.count > logged.written:
                    self._write(logged)

    def _write(self, logged: LoggedCall) -> None:
        logged.written = logged.count
        known = {name: getattr(logged, name) for name in ("count", "origins", "cases", "test", "bytes", "in_step")}
        known["sightings"] = list(logged.sightings.values())
        call = {**logged.key._asdict(), **known, "kernels": sorted(logged.kernels), "sampled": logged.is_sampled}
        self._log.write(CallCounted(logged.id, logged.arguments_id, call))
