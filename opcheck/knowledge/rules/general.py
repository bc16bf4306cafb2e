"""Rules that hold whatever the vendor lists."""

import re

from opcheck.core.dtypes import COMMON
from opcheck.core.names import CASTS, bundled_catalogue
from opcheck.core.status import Status
from opcheck.knowledge.claims import Kind
from opcheck.knowledge.rule_ids import RuleId
from opcheck.knowledge.rules.by_source import telling_tests
from opcheck.knowledge.rules.vendor_lists import lists_of
from opcheck.knowledge.rulings import Knowledge, Question, Ruling

# They allocate, or move data between the host and the device, and compute nothing.
_STORAGE = re.compile(r"(new_)?empty\w*|resize_(as_)?|tensor|item|from_numpy|numpy|to|scalar_tensor")


def corrected(known: Knowledge, asked: Question) -> Ruling | None:
    """Return what a correction says. One about every operator outranks one about a single operator."""
    for claim in known.index.find_with_general(Kind.CORRECTION, *asked):
        assert claim.status
        return Ruling(claim.status, RuleId.CORRECTED, claim.words, (claim,), doubted=claim.status is Status.UNKNOWN)
    return None


def torch_refuses_in_place(known: Knowledge, asked: Question) -> Ruling | None:
    """Return a refusal if the CPU runs only the plain form: the result does not fit the input's dtype."""
    op, dtype, _ = asked
    plain = bundled_catalogue().out_of_place.get(op)
    refusal = known.index.find(Kind.CPU_REFUSES, op, dtype)
    if not plain or not refusal or not known.index.find(Kind.CPU_RUNS, plain, dtype):
        return None
    return Ruling(
        Status.UNSUPPORTED, RuleId.TORCH_REFUSES, "torch refuses the in-place form in this dtype", (*refusal,)
    )


def torch_refuses(known: Knowledge, asked: Question) -> Ruling | None:
    """Return a refusal if torch refuses it on the CPU and on CUDA, unless a source says that it works here."""
    op, dtype, _ = asked
    refusals = [*known.index.find(Kind.CPU_REFUSES, op, dtype), *known.index.find(Kind.CUDA_REFUSES, op, dtype)]
    if len(refusals) < 2 or known.index.find(Kind.RAN, op, dtype) or telling_tests(known, asked):
        return None
    listing = [claim for claim in lists_of(known.index, op) if dtype in claim.dtypes]
    if not listing:
        return Ruling(Status.UNSUPPORTED, RuleId.TORCH_REFUSES, "torch refuses it on the CPU and on CUDA", (*refusals,))
    route = known.routes.route(op, dtype)
    if (
        not op.endswith("_")
        and route
        and all(step.kernel in known.routes.registered and not step.through for step in route.steps)
    ):
        return None  # the backend's own kernel can take more dtypes than torch's kernels do
    detail = "sources disagree: the vendor lists it, but torch refuses it on the CPU and on CUDA"
    return Ruling(Status.UNKNOWN, RuleId.SOURCES_DISAGREE, detail, (*listing, *refusals), doubted=True)


def runs_no_kernel(known: Knowledge, asked: Question) -> bool:
    """Return whether an operator is a view, an allocation or a move."""
    route = known.routes.route(asked.op, asked.dtype)
    return asked.op not in CASTS and bool(_STORAGE.fullmatch(asked.op) or (route and not route.steps))


def computes_nothing(known: Knowledge, asked: Question) -> Ruling | None:
    """Return support for a view, an allocation or a move, in any dtype that the device can hold."""
    op, dtype, _ = asked
    if not runs_no_kernel(known, asked):
        return None
    runs, refusal = (known.index.find(kind, op, dtype) for kind in (Kind.CPU_RUNS, Kind.CPU_REFUSES))
    if dtype in COMMON and refusal:
        return Ruling(
            Status.UNSUPPORTED, RuleId.TORCH_REFUSES, "torch refuses it in this dtype on any device", (*refusal,)
        )
    if dtype in COMMON and runs:
        return Ruling(Status.SUPPORTED, RuleId.COMPUTES_NOTHING, used=(*runs,))
    detail = (
        "no source says whether the device can hold this dtype" if runs else "the CPU does not run it in this dtype"
    )
    return Ruling(Status.UNKNOWN, RuleId.NO_SOURCE, detail)


def has_a_kernel(known: Knowledge, asked: Question) -> Ruling | None:
    """Return `unknown` where a kernel exists, since that says nothing of the dtypes that it takes."""
    claims = (*known.index.find(Kind.KERNEL, *asked), *known.index.find(Kind.SCHEMA, *asked))
    if not claims or asked.dtype not in COMMON:
        return None
    detail = "the backend has a kernel for it, but no source says which dtypes that takes"
    return Ruling(Status.UNKNOWN, RuleId.KERNEL_ALONE, detail, claims, by_kernels=True)
