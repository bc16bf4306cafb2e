"""How was the program run, and why? If it was taken as ported, the checklist says how to make that true."""

from collections.abc import Iterator
from typing import NamedTuple

from opcheck.core.circumstances import Given
from opcheck.core.status import BLOCKING, Status
from opcheck.core.trace import Line, Trace, Use
from opcheck.devices import CUDA, DEVICES, describe
from opcheck.gate.checks import Subject
from opcheck.gate.findings import ChecklistItem, Note, Remark
from opcheck.knowledge import uses

_TRANSFER = "`import torch_npu` and `from torch_npu.contrib import transfer_to_npu`"
_TRANSFER_SOURCE = "https://github.com/Ascend/pytorch/blob/9e73e708/torch_npu/contrib/transfer_to_npu.py"

_AFTER_TRANSFER = (Given.TRANSLATED, Given.CUDA_PATH)


class _Leftovers(NamedTuple):
    """What a program still has of other devices."""

    devices: set[str]  # those that it was written for
    changes: list[tuple[Line, str]]  # each of the user's lines to change, with its fix


def check(subject: Subject) -> Iterator[Remark]:
    """Yield what the verdict assumes, and the lines to change."""
    trace = subject.trace
    target = subject.resolver.target
    if trace.profile not in ("", target.device) and trace.calls and target.device in DEVICES:
        yield Note(f"the trace was made for {trace.profile}, so libraries may take other branches on {target.name}")
    reason = trace.porting_reason if trace.profile == target.device else ""
    leftovers = _leftovers_in(subject, has_reason=bool(reason))
    if leftovers.devices and target.device != "cpu":
        yield from _assumption_and_checklist(subject, leftovers, reason)
    elif reason and trace.ran and not trace.failure:
        how = "with its own transfer_to_npu" if trace.porting == "transferred" else "as it is"
        yield Note(f"the program ran {how}, since {reason}")


def _assumption_and_checklist(subject: Subject, leftovers: _Leftovers, reason: str) -> Iterator[Remark]:
    target = subject.resolver.target
    tool = describe(target.device).porting_tool if CUDA.type in leftovers.devices else ""
    obstacle = _what_the_tool_stops(subject) if tool else None
    if obstacle:
        yield Note(f"do not use {tool} here, since it is what stops the program at {obstacle.user}")
        tool = ""
    others = " and ".join(sorted(leftovers.devices))
    how = f"after {tool}" if tool else "after the checklist is done"
    if reason and subject.trace.is_porting_chosen:
        says = f"the verdict is for the program {how}, since {reason}"
    else:
        why = reason or f"it uses {others}"
        says = f"on {target.device} the program does not run as it is, since {why}; the verdict is for it {how}"
    yield Note(says, is_assumption=True)
    if tool:
        step = _how_to_transfer(subject.trace)
        yield ChecklistItem(target=target.name, says=step, source=_TRANSFER_SOURCE, is_first=True)
    elif not leftovers.changes:
        yield ChecklistItem(target=target.name, says=f"Change each use of {others} to {target.device}.")
    for place, fix in leftovers.changes:
        yield ChecklistItem(target=target.name, says=fix, places=(place,), is_needed=not tool)


def _what_the_tool_stops(subject: Subject) -> Use | None:
    """Return a use that would work if transfer_to_npu had not replaced it."""
    for use in subject.trace.uses:
        ruling = uses.ruling_on(subject.resolver, "api", use.name, use.given, use.value)
        is_replaced = use.given in _AFTER_TRANSFER or use.name == "torch.jit.script"
        if is_replaced and ruling and ruling.status in BLOCKING and not use.guarded:
            return use
    return None


def _how_to_transfer(trace: Trace) -> str:
    if trace.uses and all(use.user == use.library for use in trace.uses):
        return (
            f"Start the command from a script of your own that begins with {_TRANSFER}, or set TORCH_TRANSFER_TO_NPU=1"
            " if your torch_npu is 2.9.1 or a later build."
        )
    where = "below the imports" if trace.ported_below_imports else "at the top"
    return f"Add {_TRANSFER} {where} of the program."


def _leftovers_in(subject: Subject, has_reason: bool) -> _Leftovers:
    trace = subject.trace
    device = subject.resolver.target.device
    leftovers = _Leftovers(set(), [])
    if subject.is_translated:
        for use in trace.uses:
            if subject.is_foreign(use) and not _has_a_finding(subject, use):
                _add_leftover(subject, use, leftovers)
    if not trace.profile and trace.device not in ("", device):  # an older trace does not hold its uses
        leftovers.devices.add(trace.device)
    if has_reason and trace.porting == "assumed" and device != CUDA.type and not leftovers.devices:
        leftovers.devices.add(CUDA.type)
    return leftovers


def _has_a_finding(subject: Subject, use: Use) -> bool:
    ruling = uses.ruling_on(subject.resolver, "api", use.name, use.given, use.value)
    return use.given.is_untranslated or (ruling is not None and ruling.status is not Status.SUPPORTED)


def _add_leftover(subject: Subject, use: Use, leftovers: _Leftovers) -> None:
    other = uses.device_of(use)
    device = subject.resolver.target.device
    if use.given is Given.NO_ERROR:  # it is no reason to port the program, but a port must change it
        leftovers.changes.append(
            (use.user, f"This is about CUDA alone, and raises no error. Accept {device} here too.")
        )
        return
    ruling = uses.ruling_on(subject.resolver, "leftover", use.name)
    would_raise = ruling is not None and ruling.status in BLOCKING
    if use.library and use.name.startswith("torch.cuda."):  # a library that has asked for CUDA has another path
        if would_raise and use.unasked and not use.guarded:
            leftovers.devices.add(other)
    elif not use.library or would_raise:
        leftovers.devices.add(other)
        if use.user != use.library:
            fix = ruling.used[0].fix if ruling else f"Change this use of {other} to {device}."
            leftovers.changes.extend((place, fix) for place in use.named_at or (use.user,))
