"""Rules for what is not an ATen operator, and has one source that speaks for it: collectives and `npu_*` operators."""

from opcheck.core.status import Status
from opcheck.knowledge.claims import Kind
from opcheck.knowledge.rulings import Knowledge, Question, Ruling


def takes(known: Knowledge, asked: Question) -> Ruling | None:
    """Return what the backend's own list of dtypes says. A list in its code blocks; one in its manual does not."""
    op, dtype, phase = asked
    lists = known.index.find(Kind.TAKES, op, dtype)
    if not lists:
        return None
    if crosses := [claim for claim in known.index.about(op) if claim.kind is Kind.CROSSED]:
        detail = "sources disagree: the backend's source has it, but the vendor's table has a cross for this chip"
        if dtype in lists[0].dtypes:
            return Ruling(Status.UNKNOWN, "sources disagree", detail, (*lists, *crosses))
    if not any(dtype in claim.dtypes for claim in lists):
        status = lists[0].status or Status.UNKNOWN
        return Ruling(status, "the backend does not list it", lists[0].words_about(dtype), (*lists,), doubted=True)
    if phase == "backward" and not known.index.find(Kind.KERNEL, op, dtype, phase):
        detail = "no source gives it a gradient"
        return Ruling(Status.UNKNOWN, "no source covers it", detail, (*lists,), doubted=True)
    return Ruling(Status.SUPPORTED, "the backend lists it", used=(*lists,))


def only_on_an_npu(_: Knowledge, asked: Question) -> Ruling | None:
    """Return `unsupported` for an `npu_*` operator on another device."""
    if not asked.op.startswith("npu::"):
        return None
    return Ruling(Status.UNSUPPORTED, "it belongs to torch_npu", "it is an operator of torch_npu, and needs an NPU")
