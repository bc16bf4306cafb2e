"""Rules for cuda and mps, from the dtypes that PyTorch's own tests declare."""

from msgspec.structs import replace

from opcheck.core.dtypes import COMMON
from opcheck.core.kernels import SEPARATE_ALIASES
from opcheck.core.names import CASTS
from opcheck.core.status import Status
from opcheck.knowledge.claims import Kind
from opcheck.knowledge.rulings import Knowledge, Question, Ruling

_DECIDED = (*COMMON, "complex32")  # PyTorch's CI fails if one of these works and is not declared
_MOVES = ("tensor", "from_numpy", "numpy", "copy_")  # OpInfo lacks them; each is a `to`


def unimplemented(known: Knowledge, asked: Question) -> Ruling | None:
    """Return a ruling where PyTorch expects a failure. All cases fail only if a kernel is missing too."""
    for claim in known.index.find(Kind.UNIMPLEMENTED, *asked):
        return Ruling(Status.UNSUPPORTED, "PyTorch does not implement it", claim.words, (claim,))
    failing = (*known.index.find(Kind.EXPECTED_FAILURE, *asked),)
    if not failing or not any(asked.dtype in claim.dtypes for claim in known.index.find(Kind.DECLARED, *asked)):
        return None
    route = known.routes.route(*asked)
    for step in route.always if route else ():
        if step.kernel in known.routes.missing:
            detail = f"torch has no {known.index.chip} kernel for aten::{step.kernel}"
            return Ruling(
                Status.UNSUPPORTED, "a kernel is missing", detail, failing + known.routes.lack_of(step.kernel)
            )
    if not failing[0].dtypes and any(limit.when for limit in known.index.find(Kind.LIMIT, *asked)):
        return None  # the limit is what the failing cases break
    detail = f"declared, but {failing[0].words}"
    return Ruling(Status.UNKNOWN, "its test is expected to fail", detail, failing, doubted=not failing[0].dtypes)


def declared(known: Knowledge, asked: Question) -> Ruling | None:
    """Return what OpInfo's list of dtypes says."""
    op, dtype, _ = asked
    index = known.index
    if op in SEPARATE_ALIASES or not (lists := (*index.find(Kind.DECLARED, *asked),)):
        return None
    unchecked = (*index.find(Kind.UNCHECKED, op, dtype),)
    # On MPS, a second test compares every declared dtype with the CPU.
    credible = not unchecked or index.chip == "mps" or index.find(Kind.CPU_RUNS, op, dtype)
    if dtype in lists[0].dtypes and credible:
        return Ruling(Status.SUPPORTED, "OpInfo declares it", used=lists)
    if not unchecked and dtype in _DECIDED:
        return Ruling(
            Status.UNSUPPORTED,
            "OpInfo does not declare it",
            "this dtype is not among those that OpInfo declares",
            lists,
        )
    if unchecked and dtype in _DECIDED:
        return Ruling(Status.UNKNOWN, "an unchecked list", unchecked[0].words, lists + unchecked)
    return None


def moves(known: Knowledge, asked: Question) -> Ruling | None:
    """Return, for a cast or a move, the ruling on `to` in its dtypes."""
    op, dtype, _ = asked
    if op not in (*CASTS, *_MOVES) or known.index.find(Kind.CPU_REFUSES, op, dtype):
        return None
    dtypes = (dtype, op.removeprefix("to.")) if op in CASTS else (dtype,)
    rulings = [known.ruling(Question("to", name)) for name in dtypes]
    if any(ruling.status is not Status.SUPPORTED for ruling in rulings):
        return None
    return replace(rulings[0], rule=f"it works as `to` does, and there {rulings[0].rule}", stored=None)
