"""Turns the limits that a worker measured into claims, so that the gate can check calls against them."""

from opcheck.core.kernels import NO_CHANNELS_LAST, TOO_MANY_DIMENSIONS
from opcheck.core.report import Cell
from opcheck.core.status import Status
from opcheck.knowledge.claims import REPORT, CellClaim, Kind
from opcheck.knowledge.conditions import ANY_TENSOR, Condition

_ASKS_FOR_CHANNELS_LAST = Condition("memory_format", "value", "in", ("channels_last", "channels_last_3d"))


def measured_limits(op: str, cell: Cell) -> list[CellClaim]:
    """Return a claim for each limit of a measured cell. Each of its words gives one too, which goes unchecked."""

    def refusal(condition: Condition, says: str, fix: str) -> CellClaim:
        return CellClaim(
            op, Kind.LIMIT, when=(condition,), status=Status.UNSUPPORTED, says=says, fix=fix, source=REPORT
        )

    claims = [CellClaim(op, Kind.LIMIT, says=words, source=REPORT) for words in cell.limited_by]
    if cell.no_channels_last:
        claims.append(refusal(_ASKS_FOR_CHANNELS_LAST, NO_CHANNELS_LAST, "Leave `memory_format` out."))
    if rank := cell.most_dimensions:
        too_many = Condition(ANY_TENSOR, "rank", ">", rank)
        claims.append(refusal(too_many, TOO_MANY_DIMENSIONS.format(rank), "Merge some dimensions with `reshape`."))
    return claims
