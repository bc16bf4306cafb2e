"""What a cell can say."""

from __future__ import annotations

from enum import Enum
from typing import Iterable

from opcheck.core.errors import parse_each, unknown_name


class Status(str, Enum):
    """A verdict on one operator in one dtype. Members are listed from best to worst."""

    SUPPORTED = "supported"
    SLOW = "slow"  # only a finding or an answer is slow, and never a cell
    UNKNOWN = "unknown"
    PARTIAL = "partial"
    FALLBACK = "fallback"
    DOWNCAST = "downcast"
    UNSUPPORTED = "unsupported"
    WRONG = "wrong"
    TIMEOUT = "timeout"
    CRASH = "crash"

    def __str__(self) -> str:
        return str(self.value)

    @property
    def severity(self) -> int:
        """Return a number that is higher for a worse status."""
        return _SEVERITY[self]


_SEVERITY = {status: rank for rank, status in enumerate(Status)}
BLOCKING = frozenset({Status.UNSUPPORTED, Status.WRONG, Status.CRASH, Status.TIMEOUT})
RAN = frozenset({Status.SUPPORTED, Status.PARTIAL, Status.FALLBACK, Status.DOWNCAST, Status.WRONG})


def parse_statuses(names: Iterable[str]) -> frozenset[Status]:
    """Return the statuses with these names, in any letter case."""
    known = {status.value: status for status in Status}

    def parse(name: str) -> Status:
        if name.lower() not in known:
            raise unknown_name("status", name.lower(), known)
        return known[name.lower()]

    return frozenset(parse_each(parse, names))
