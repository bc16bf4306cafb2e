"""How was the program run, and why? If it was taken as ported, the checklist says how to make that true."""

from collections.abc import Iterator

from opcheck.core.chips import EMULATED
from opcheck.core.job import UNTRANSLATED
from opcheck.core.status import BLOCKING, Status
from opcheck.core.trace import Line
from opcheck.gate.checks import Subject
from opcheck.gate.findings import ChecklistItem, Note, Remark
from opcheck.knowledge import uses

_TRANSFER = "`import torch_npu` and `from torch_npu.contrib import transfer_to_npu`"
_TRANSFER_SOURCE = "https://github.com/Ascend/pytorch/blob/9e73e708/torch_npu/contrib/transfer_to_npu.py"


def check(subject: Subject) -> Iterator[Remark]:
    """Yield what the verdict assumes, and the lines to change."""
    trace, name, device = subject.trace, subject.resolver.target.name, subject.resolver.target.device
    written_for, changes = _other_devices(subject) if subject.is_translated else (set(), [])
    if not trace.profile and trace.device not in ("", device):  # an older trace does not hold its uses
        written_for.add(trace.device)
    if trace.profile not in ("", device) and trace.calls and device in EMULATED:
        yield Note(f"the trace was made for {trace.profile}, so libraries may take other branches on {name}")
    reason = trace.porting_reason if trace.profile == device else ""
    if reason and trace.porting == "assumed" and device != "cuda":
        written_for = written_for or {"cuda"}
    if not written_for or device == "cpu":
        how = "with its own transfer_to_npu" if trace.porting == "transferred" else "as it is"
        yield from [Note(f"the program ran {how}, since {reason}")] if reason and trace.ran else ()
        return
    transfers = device == "npu" and "cuda" in written_for
    others = " and ".join(sorted(written_for))
    how = "after transfer_to_npu" if transfers else "after the checklist is done"
    if reason.startswith("--porting"):
        yield Note(f"the verdict is for the program {how}, since {reason}", True)
    else:
        why = reason or f"it uses {others}"
        yield Note(f"on {device} the program does not run as it is, since {why}; the verdict is for it {how}", True)
    if transfers:
        yield ChecklistItem(target=name, says=_how_to_transfer(subject), source=_TRANSFER_SOURCE, is_first=True)
    elif not changes:
        yield ChecklistItem(target=name, says=f"Change each use of {others} to {device}.")
    for place, fix in changes:
        yield ChecklistItem(target=name, says=fix, places=(place,), is_needed=not transfers)


def _how_to_transfer(subject: Subject) -> str:
    trace = subject.trace
    if trace.uses and all(use.user == use.library for use in trace.uses):
        return (
            f"Start the command from a script of your own that begins with {_TRANSFER}, or set TORCH_TRANSFER_TO_NPU=1"
            " if your torch_npu is 2.9.1 or a later build."
        )
    return f"Add {_TRANSFER} {'below the imports' if trace.ported_below_imports else 'at the top'} of the program."


def _other_devices(subject: Subject) -> tuple[set[str], list[tuple[Line, str]]]:
    """Return the devices that the program was written for, and each of the user's lines to change, with its fix."""
    resolver, written_for, changes = subject.resolver, set(), []
    for use in subject.trace.uses:
        own = uses.ruling_on(resolver, "api", use.name, use.argument)
        has_a_finding = use.argument.startswith(UNTRANSLATED) or (own and own.status is not Status.SUPPORTED)
        if has_a_finding or not subject.is_foreign(use):
            continue
        leftover, other = uses.ruling_on(resolver, "leftover", use.name), uses.device_of(use.name, use.argument)
        would_raise = leftover is not None and leftover.status in BLOCKING
        if use.library and use.name.startswith("torch.cuda."):  # a library that has asked for CUDA has another path
            written_for |= {other} if would_raise and use.unasked and not use.guarded else set()
        elif not use.library or would_raise:
            written_for.add(other)
            fix = leftover.used[0].fix if leftover else f"Change this use of {other} to {resolver.target.device}."
            changes += [] if use.user == use.library else [(use.user, fix)]
    return written_for, changes
