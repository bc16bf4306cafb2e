"""Rules for torch's own backends, from the dtypes that PyTorch's own tests declare."""

from opcheck.core.dtypes import COMMON
from opcheck.core.kernels import SEPARATE_ALIASES
from opcheck.core.names import CASTS
from opcheck.core.status import Status
from opcheck.knowledge.claims import EVERY_OPERATOR, Kind
from opcheck.knowledge.rule_ids import RuleId
from opcheck.knowledge.rules import general
from opcheck.knowledge.rulings import Knowledge, Question, Ruling

_DECIDED = (*COMMON, "complex32")  # PyTorch's CI fails if one of these works and is not declared
_MOVES = ("tensor", "from_numpy", "numpy", "copy_")  # OpInfo lacks them; each is a `to`


def lacks_the_dtype(known: Knowledge, asked: Question) -> Ruling | None:
    """Return a refusal if the card cannot compute in the dtype. It can still hold, move and cast it."""
    op, dtype, _ = asked
    lacks = known.index.find(Kind.EXCLUDED, EVERY_OPERATOR, dtype)
    if not lacks or op in (*CASTS, *_MOVES) or general.runs_no_kernel(known, asked):
        return None
    return Ruling(Status.UNSUPPORTED, RuleId.EXCLUDED, lacks[0].words, (*lacks,))


def unimplemented(known: Knowledge, asked: Question) -> Ruling | None:
    """Return a ruling where PyTorch expects a failure. All cases fail only if a kernel is missing too."""
    for claim in known.index.find(Kind.UNIMPLEMENTED, *asked):
        return Ruling(Status.UNSUPPORTED, RuleId.UNIMPLEMENTED, claim.words, (claim,))
    failing = (*known.index.find(Kind.EXPECTED_FAILURE, *asked),)
    if not failing or not any(asked.dtype in claim.dtypes for claim in known.index.find(Kind.DECLARED, *asked)):
        return None
    route = known.routes.route(*asked)
    if route:
        for step in route.always:
            if step.kernel in known.routes.missing:
                detail = f"torch has no {known.index.chip} kernel for aten::{step.kernel}"
                return Ruling(
                    Status.UNSUPPORTED, RuleId.KERNEL_MISSING, detail, failing + known.routes.lack_of(step.kernel)
                )
    if not failing[0].dtypes and any(limit.when for limit in known.index.find(Kind.LIMIT, *asked)):
        return None  # the limit is what the failing cases break
    detail = f"declared, but {failing[0].words}"
    return Ruling(Status.UNKNOWN, RuleId.EXPECTED_TO_FAIL, detail, failing, doubted=not failing[0].dtypes)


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
        return Ruling(Status.SUPPORTED, RuleId.DECLARED, used=lists)
    if not unchecked and dtype in _DECIDED:
        return Ruling(
            Status.UNSUPPORTED,
            RuleId.UNDECLARED,
            "this dtype is not among those that OpInfo declares",
            lists,
        )
    if unchecked and dtype in _DECIDED:
        return Ruling(Status.UNKNOWN, RuleId.UNCHECKED, unchecked[0].words, lists + unchecked)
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
    return rulings[0].passed_on(RuleId.MOVES)
