"""What a target says of one call."""

import functools
import re
from typing import NamedTuple

from msgspec.structs import replace

from opcheck.core.names import bundled_catalogue
from opcheck.core.report import NOT_COVERED, Cell, Target
from opcheck.core.status import BLOCKING, Status
from opcheck.core.trace import Call

_SUPPORTED = Cell(Status.SUPPORTED)


class Answer(NamedTuple):
    cell: Cell
    row: str  # the operator whose cell it is
    dtype: str
    of_dtype: bool = True  # another dtype might work


def answer(target: Target, call: Call) -> Answer:
    """The worst that the target says of the call: in its own dtype, in others that it touches, and of its kernels."""
    answers = [_operator(target, call, dtype) for dtype in (call.dtype, *call.also)]
    for dtype in call.holds:
        held = _holds(target, dtype)
        if held.status in BLOCKING or held.status is Status.DOWNCAST:
            answers.append(Answer(held, call.op, dtype))
    missing = [name for name, _ in call.kernels if target.kernels and name in target.kernels.missing]
    if target.kernels and missing and not _is_overridden(target, call.op) and answers[0].cell.status != Status.FALLBACK:
        detail = f"no kernel for aten::{missing[0]} in the backend's list, so it runs on the CPU"
        answers.append(Answer(Cell(Status.FALLBACK, detail, source=target.kernels.source), call.op, call.dtype, False))
    return max(answers, key=lambda found: found.cell.status.severity)


def gradient_of(target: Target, cell: Cell) -> Cell:
    """Published tables do not tell a gradient from its operator. A measurement must have been made."""
    if cell.backward or cell.status is Status.UNKNOWN or cell.status in BLOCKING or target.evidence == "documented":
        return cell.backward or cell
    return Cell(Status.UNKNOWN, "its gradient was not measured; probe with --backward")


def _operator(target: Target, call: Call, dtype: str) -> Answer:
    row = _row(target, call.op, dtype)
    cell = target.stored(row, dtype)
    if call.view and cell.status is not Status.SUPPORTED and (target.evidence == "documented" or cell is NOT_COVERED):
        cell = _holds(target, dtype)
    if cell.when and target.kernels and call.kernels and not any(k in cell.when for k, _ in call.kernels):
        cell = cell.otherwise or cell  # this call takes a path that has its kernels
    if cell is NOT_COVERED and target.evidence == "documented" and dtype == call.dtype:
        return _through_kernels(target, call) or Answer(cell, row, dtype)
    return Answer(gradient_of(target, cell) if call.gradient else cell, row, dtype, cell.status != Status.FALLBACK)


def _row(target: Target, op: str, dtype: str) -> str:
    """Published tables list few in-place and `_foreach_` forms, which share their plain form's kernels."""
    if target.evidence == "measured":
        return op
    plain = _row_of_kernel(re.sub(r"^_foreach_", "", op))
    candidates = (op, plain, re.sub(r"(?<=[^_])_(\.\w+)?$", r"\1", plain))
    return next((name for name in candidates if dtype in target.ops.get(name, {})), op)


def _holds(target: Target, dtype: str) -> Cell:
    """Whether the device can hold the dtype at all, which is all that a view needs."""
    cells = (target.stored(op, dtype) for op in ("view", "empty", "zeros"))
    return next((replace(cell, backward=_SUPPORTED) for cell in cells if cell is not NOT_COVERED), NOT_COVERED)


def _through_kernels(target: Target, call: Call) -> Answer | None:
    """A function that no table lists is as good as the operators that it is made of."""
    answers = []
    for kernel, dtype in call.kernels:
        row = _row(target, _row_of_kernel(kernel.partition(".")[0]), dtype)
        cell = target.stored(row, dtype)
        if cell.status is not Status.SUPPORTED and row != call.op:
            cell = replace(cell, detail=f"it calls {row}: {cell.detail}")
        answers.append(Answer(cell, row, dtype))
    worst = max(answers, key=lambda found: found.cell.status.severity, default=None)
    return None if worst and worst.cell.status is Status.UNKNOWN else worst


@functools.cache
def _row_of_kernel(name: str) -> str:
    catalogue = bundled_catalogue()
    found = catalogue.canonical(name) or name
    return found if found in catalogue.base else next(iter(catalogue.variants.get(found, ())), found)


def _is_overridden(target: Target, op: str) -> bool:
    """What the CPU runs inside such an operator says nothing about the device."""
    return target.kernels is not None and op in target.kernels.overridden
