"""What a comparison knows of one tensor, and whether rounding explains its error."""

from dataclasses import dataclass
from typing import NamedTuple

from opcheck.core.facts import Place
from opcheck.core.trace import NARROWER
from opcheck.core.values import Record, Summary
from opcheck.gate.values.errors import is_discrete, size_of, tolerance_of

LARGE_ERROR = 0.1  # after an error of this size, anything may follow
_SUBTRACTS = ("sub", "__sub__", "__rsub__", "sub_", "add", "__add__")
_IGNORES_MASKED_VALUES = ("softmax", "attention", "exp")


@dataclass(frozen=True)
class Divergence:
    """The place at which two runs begin to differ."""

    blamed: Record  # the target's
    met: Record  # the target's call at which it was measured
    baseline: Summary
    target: Summary
    error: float
    allowed: float
    position: int  # of `met`, among the pairs
    missing: Record | None  # a call that only the baseline made on the way
    is_random: bool = False  # both runs drew random numbers on the way
    is_handed_in: bool = False  # the program gave torch other Python numbers
    is_received: bool = False  # it was first seen after a collective, so it may have begun in another rank


@dataclass(frozen=True)
class Effect:
    """A result that a divergence has changed."""

    divergence: Divergence
    result: Record
    name: str  # of a parameter
    error: float
    records: int  # that the baseline had made by then
    is_aside: bool = False  # Python numbers were read again, and met no other tensor on the way, as a timer's do


@dataclass(slots=True, eq=False)
class TensorState:
    """What is known of one tensor. Runs that have met at it share this object."""

    error: float = 0  # that rounding explains
    tolerance: float = 0  # of the narrowest dtype since the runs last met
    divergence: Divergence | None = None
    excess: float = 0  # the error that the divergence has caused here
    is_mixed: bool = False  # since the divergence, it has met a tensor that comes from elsewhere
    is_received: bool = False  # a collective has written it since the runs last met
    detour: Record | None = None  # the call to blame, among those since then that only this run made
    draws: bool = False  # on that detour
    narrowed_at: frozenset[Place] = frozenset()  # the lines on its way at which only the baseline had float64
    summary: Summary | None = None  # the baseline's
    unread: Record | None = None  # the call that made it, until another reads it


class SharedOutput(NamedTuple):
    """One output of a call that both runs make. The left one is the baseline."""

    left: Record
    right: Record
    before: Summary
    after: Summary
    left_inputs: list[TensorState | None]
    right_inputs: list[TensorState | None]

    @property
    def inputs(self) -> list[TensorState | None]:
        return [*self.left_inputs, *self.right_inputs]

    @property
    def has_values(self) -> bool:
        return bool(self.before.sketch and self.after.sketch)

    @property
    def is_same_call(self) -> bool:
        has_same_arguments = self.left.arguments == self.right.arguments and self.left_inputs == self.right_inputs
        return has_same_arguments and self.before.dtype == self.after.dtype

    @property
    def may_take_host_numbers(self) -> bool:
        """Return whether the call may differ through numbers that the program has read from tensors."""
        if self.left.arguments != self.right.arguments:
            return True
        return not self.is_same_call and not self.right_inputs

    @property
    def is_narrowed(self) -> bool:
        """Return whether only the baseline has float64 here, in the output or in an input that differs."""
        if self.before.dtype in NARROWER and self.after.dtype not in NARROWER:
            return True
        known = filter(None, self.right_inputs)
        return any(value.error and value.summary and value.summary.dtype in NARROWER for value in known)


def is_explained(output: SharedOutput, given: TensorState, error: float, allowed: float, earlier: float) -> bool:
    """Return whether rounding explains an output's error. `earlier` is what it has caused in the inputs."""
    if given.divergence:
        # A difference may be only another way to say the same, as with masks. It then vanishes at once.
        may_vanish = not output.is_same_call or any(word in output.left.op for word in _IGNORES_MASKED_VALUES)
        has_vanished = may_vanish and error <= min(allowed, given.excess / 10)
        return has_vanished or error <= 3 * earlier
    only_grows = earlier > 0 and (output.is_same_call or is_discrete(output.before.dtype) or earlier >= LARGE_ERROR)
    return error <= allowed or only_grows or output.right.is_late or _is_a_remainder(output)


def _is_a_remainder(output: SharedOutput) -> bool:
    """Return whether a difference of two equal values has left nothing but rounding, in the baseline too."""
    if output.left.op not in _SUBTRACTS:
        return False
    sizes = (size_of(value.summary) for value in output.left_inputs if value and value.summary)
    return size_of(output.before) <= tolerance_of(output.before.dtype) / 10 * max(sizes, default=-1)
