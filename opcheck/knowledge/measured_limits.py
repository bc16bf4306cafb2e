"""Turns the limits that a worker measured back into claims, so that the gate can check calls against them."""

import re

from opcheck.core.kernels import NO_CHANNELS_LAST, TOO_MANY_DIMENSIONS
from opcheck.core.report import Cell
from opcheck.core.status import Status
from opcheck.knowledge.claims import REPORT, Claim, Kind
from opcheck.knowledge.conditions import ANY_TENSOR, Condition

_RANK_LIMIT = re.compile(TOO_MANY_DIMENSIONS.format("([0-9]{1,2})"))
_ASKS_FOR_CHANNELS_LAST = Condition("memory_format", "value", "in", ("channels_last", "channels_last_3d"))


def measured_limits(op: str, cell: Cell) -> list[Claim]:
    """Return a claim for each limit of a measured cell. One in unknown words has no condition, and goes unchecked."""
    return [_claim(op, words) for words in cell.limited_by]


def _claim(op: str, words: str) -> Claim:
    if words == NO_CHANNELS_LAST:
        condition, fix = _ASKS_FOR_CHANNELS_LAST, "Leave `memory_format` out."
    elif rank := _RANK_LIMIT.fullmatch(words):
        condition, fix = Condition(ANY_TENSOR, "rank", ">", int(rank[1])), "Merge some dimensions with `reshape`."
    else:
        return Claim(op, Kind.LIMIT, says=words, source=REPORT)
    return Claim(op, Kind.LIMIT, when=(condition,), status=Status.UNSUPPORTED, says=words, fix=fix, source=REPORT)
