"""Rules about the vendor's tables."""

import re

from opcheck.core.dtypes import COMMON, DTYPES
from opcheck.core.names import CASTS
from opcheck.core.status import Status
from opcheck.knowledge.claims import CellClaim, Kind
from opcheck.knowledge.index import ClaimIndex, family_of
from opcheck.knowledge.rule_ids import RuleId
from opcheck.knowledge.rulings import Knowledge, Question, Ruling

# Real models run in these all the time, and the vendor's lists are often too narrow in them.
MAINSTREAM = ("bool", "int32", "int64", "float16", "bfloat16", "float32")
RELIABLE_SHARE = 0.9  # of refusals, for "not in the list" to block
ENOUGH_CELLS = 10
_UNLISTED = "the dtype is not in the vendor's list"
_MATRIX_PRODUCT = re.compile(r"(add|badd|addb)?b?m[mv]|matmul|(nn\.functional\.)(linear|bilinear|conv\w*)|tensordot")


def is_matrix_product(op: str) -> bool:
    """Return whether an operator is a matrix product or a convolution."""
    return _MATRIX_PRODUCT.fullmatch(family_of(op)) is not None


def lists_of(index: ClaimIndex, op: str) -> list[CellClaim]:
    """Return the vendor's lists of dtypes that speak for an operator."""
    return [claim for claim in index.in_family(op) if claim.kind is Kind.LISTED]


def _of_kind(index: ClaimIndex, kind: Kind, op: str, dtype: str) -> list[CellClaim]:
    return [claim for claim in index.in_family(op) if claim.kind is kind and claim.speaks_of(dtype)]


def entries_allowing(known: Knowledge, op: str, dtype: str) -> list[CellClaim]:
    """Return the entries that list the dtype. A bare tick stands for the mainstream dtypes that the CPU runs."""
    index = known.index
    if lists := lists_of(index, op):
        excluding = {claim.api for claim in _of_kind(index, Kind.EXCLUDED, op, dtype)}
        return [claim for claim in lists if dtype in claim.dtypes and claim.api not in excluding]
    is_measured = op in index.of_kind(Kind.CPU_RUNS)
    runs = index.find(Kind.CPU_RUNS, op, dtype) if is_measured else dtype == "float32"
    if runs and dtype in MAINSTREAM:
        return _of_kind(index, Kind.TICKED, op, dtype)
    return []


def listed(known: Knowledge, asked: Question) -> Ruling | None:
    """Return support if the vendor lists the dtype for any form of the operator. A cast needs both its dtypes."""
    op, dtype, _ = asked
    dtypes = (dtype, op.removeprefix("to.")) if op in CASTS else (dtype,)
    allowing = [entries_allowing(known, op, name) for name in dtypes]
    used = tuple(dict.fromkeys(claim for claims in allowing for claim in claims))
    if excluding := [claim for name in dtypes for claim in _of_kind(known.index, Kind.EXCLUDED, op, name)]:
        if not all(allowing):
            return Ruling(Status.UNSUPPORTED, RuleId.EXCLUDED, "the vendor excludes it", (*excluding,))
        detail = "sources disagree: one of the vendor's entries excludes it"
        return Ruling(Status.UNKNOWN, RuleId.SOURCES_DISAGREE, detail, (*used, *excluding), doubted=True)
    if not all(allowing):
        return None
    if known.index.find(Kind.CPU_REFUSES, op, dtype) and not any(claim.subject == op for claim in used):
        detail = "the vendor lists the dtype for the operator, but the CPU refuses this form of it"
        return Ruling(Status.UNKNOWN, RuleId.SOURCES_DISAGREE, detail, used)
    return Ruling(Status.SUPPORTED, RuleId.LISTED, used=used)


def unlisted(known: Knowledge, asked: Question) -> Ruling | None:
    """Return the ruling on a dtype that a list lacks. It blocks only where hardware has shown that to be reliable."""
    op, dtype, _ = asked
    if not (lists := (*lists_of(known.index, op),)):
        return None
    if op in CASTS and entries_allowing(known, op, dtype):
        dtype = op.removeprefix("to.")
    if dtype not in COMMON:
        detail = f"{_UNLISTED}, and it has almost no kernels"
        return Ruling(Status.UNSUPPORTED, RuleId.UNLISTED, detail, lists, fact="it has almost no kernels")
    product = is_matrix_product(op) and (dtype not in MAINSTREAM or DTYPES[dtype].kind != "floating")
    odds = known.odds(dtype, product)
    sort = "matrix products and convolutions" if product else f"{dtype} cells"
    record = f"of the unlisted {sort} that were tested on an Atlas A3, {odds.ran} ran and {odds.refused} were refused"
    if sum(odds) >= ENOUGH_CELLS and odds.refused >= RELIABLE_SHARE * sum(odds):
        fact = "such dtypes are nearly always refused"
        return Ruling(Status.UNSUPPORTED, RuleId.UNLISTED, f"{_UNLISTED}; {record}", lists, fact=fact)
    detail = f"{_UNLISTED}, but that is not reliable: {record}"
    fact = "such dtypes often work"
    return Ruling(Status.UNKNOWN, RuleId.UNLISTED, detail, lists, doubted=True, by_kernels=True, fact=fact)


def inconclusive(known: Knowledge, asked: Question) -> Ruling | None:
    """Return `unknown` for a tick with no list, and for a cross, which often means only "not verified"."""
    op, dtype, _ = asked
    if ticks := _of_kind(known.index, Kind.TICKED, op, dtype):
        return Ruling(
            Status.UNKNOWN,
            RuleId.TICK_ALONE,
            "the vendor's table has a tick, but no list of dtypes",
            (*ticks,),
            by_kernels=True,
        )
    if crosses := _of_kind(known.index, Kind.CROSSED, op, dtype):
        detail = "the vendor's table has a cross, which often means only that it was not verified"
        return Ruling(Status.UNKNOWN, RuleId.CROSS_ALONE, detail, (*crosses,), by_kernels=True)
    return None
