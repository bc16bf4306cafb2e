"""Rules for calls that no cell describes: those on sparse or nested tensors, and those of a library's own operators."""

from opcheck.core.circumstances import Given
from opcheck.core.kernels import STORAGE_KERNEL, without_overload
from opcheck.core.status import Status
from opcheck.core.trace import Call
from opcheck.knowledge.rule_ids import RuleId
from opcheck.knowledge.rulings import NO_EVIDENCE, Knowledge, Question, Ruling

# They build or copy a sparse or nested tensor, and compute nothing.
_BUILDERS = ("_sparse_coo_tensor", "_sparse_compressed", "_to_copy", "copy_", "clone", "_nested_tensor_from", "_nnz")


def ruling_on(known: Knowledge, call: Call, asked: Question) -> Ruling | None:
    """Return the ruling on such a call, or None for an ordinary one."""
    if call.layout:
        return _on_layout(known, call)
    if call.backends and known.ruling(asked) == NO_EVIDENCE:
        return _on_extension(known, call)
    return None


def _on_layout(known: Knowledge, call: Call) -> Ruling | None:
    """Return the ruling on a sparse or nested call. Claims about dense tensors say nothing of these."""
    if call.layout == "jagged" and not any("nested" in kernel or "jagged" in kernel for kernel, _ in call.kernels):
        return None
    kernels = [without_overload(kernel) for kernel, _ in call.kernels if not STORAGE_KERNEL.fullmatch(kernel)]
    computing = [kernel for kernel in kernels if not kernel.startswith(_BUILDERS)]
    sort = f"{call.layout.replace('_', ' ')} tensors"
    if computing:
        for claim in known.index.uses["api"].get(f"torch.{call.layout}", ()):
            if claim.status and any(kernel.rstrip("_") not in claim.except_kernels for kernel in computing):
                return Ruling(claim.status, RuleId.LAYOUT, claim.words, (claim,), doubted=True, fact=sort)
    return Ruling(Status.UNKNOWN, RuleId.NO_SOURCE, f"no source covers this operator for {sort}")


def _on_extension(known: Knowledge, call: Call) -> Ruling:
    """Return the ruling on a library's operator. With no kernel for the device, it can only fall back."""
    given = Given.CPU_KERNEL if "CPU" in call.backends else Given.NO_CPU_KERNEL
    if "PrivateUse1" not in call.backends:
        for claim in known.index.uses["api"].get("torch.library", ()):
            if claim.status and claim.given is given:
                return Ruling(claim.status, RuleId.LIBRARY_OPERATOR, claim.words, (claim,))
    return Ruling(Status.UNKNOWN, RuleId.NO_SOURCE, "it is a library's own operator, and no source covers it")
