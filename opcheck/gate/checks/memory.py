"""Do the program's tensors fit on one card?"""

from collections.abc import Iterator

from opcheck.core.sizes import size_in_words
from opcheck.core.status import Status
from opcheck.devices import CHIPS
from opcheck.devices.npu.chips import CARDS
from opcheck.gate.checks import Subject
from opcheck.gate.findings import Note, Remark, finding_at
from opcheck.knowledge.targets import card_of

_LEFT_OUT = "it leaves out the runtime's own memory, workspaces of kernels, buffers of collectives and fragmentation"
_FIXES = {
    "parameters": "Shard the model over more cards with FSDP or ZeRO-3, or use a narrower dtype.",
    "gradients": "Shard the gradients over more cards with FSDP or ZeRO-2, or train fewer parameters.",
    "optimizer state": "Shard the optimizer over more cards with FSDP or ZeRO, or pass `foreach=False` to it.",
    "activations": "Use a smaller batch or shorter sequences, or turn on activation checkpointing.",
}


def check(subject: Subject) -> Iterator[Remark]:
    """Yield a finding if the peak is larger than the card, which is the target's largest unless one was named."""
    peak = subject.trace.peak
    chip = CHIPS.get(subject.resolver.index.chip)
    card = card_of(subject.resolver.target)
    room = subject.memory or (CARDS[card].gib * 2**30 if card else chip and chip.largest_gib * 2**30)
    if not room or peak is None or (subject.memory is None and peak.bytes <= room):
        return
    if subject.memory:
        has = "has"
    elif card:
        has = f"an {card} has"
    else:
        has = "the target's largest has"
    # Nobody has said that a model is to be trained on one card, so there it only warns.
    only_warns = subject.trace.is_model and subject.memory is None
    yield Note(f"the peak of memory is an estimate, and a card needs more: {_LEFT_OUT}")
    if peak.bytes > room:
        parts = sorted(peak.held_by.items(), key=lambda part: -part[1])
        held = ", ".join(f"{role} {size_in_words(size)}" for role, size in parts)
        yield finding_at(
            peak.user,
            subject.resolver.target,
            kind="memory",
            op="memory",
            status=Status.PARTIAL if only_warns else Status.UNSUPPORTED,
            detail=f"one card needs an estimated {size_in_words(peak.bytes)}, and {has} {size_in_words(room)}: {held}",
            fix=_FIXES.get(parts[0][0], "") if parts else "",
            rule="the tensors of the traced run were added up",
        )
