"""What a cell can say."""

from __future__ import annotations

from enum import Enum
from typing import Iterable

from opcheck.core.errors import unknown_name


class Status(str, Enum):
    """A verdict on one operator in one dtype. Members are listed from best to worst."""

    SUPPORTED = "supported"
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
        return list(Status).index(self)


BLOCKING = frozenset({Status.UNSUPPORTED, Status.WRONG, Status.CRASH, Status.TIMEOUT})
RAN = frozenset({Status.SUPPORTED, Status.PARTIAL, Status.FALLBACK, Status.DOWNCAST, Status.WRONG})


def parse_statuses(names: Iterable[str]) -> frozenset[Status]:
    known = {status.value: status for status in Status}
    try:
        return frozenset(known[name.lower()] for name in names)
    except KeyError as error:
        raise unknown_name("status", error.args[0], known) from None
