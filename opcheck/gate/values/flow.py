"""Follows two runs through their values, and finds where a difference that reaches a result begins.

Both runs use the same kernels. So a difference can begin only where they make different calls, or the same call with
other dtypes or arguments. Any other call only passes on what it gets, however much that grows.
"""

import functools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from opcheck.core.facts import Place
from opcheck.core.trace import NARROWER
from opcheck.core.values import UNKNOWN_SLOT, Record, Summary
from opcheck.gate.values.alignment import Pair
from opcheck.gate.values.errors import allowance, error_between, is_discrete, size_of, tolerance_of

_LOST = 0.1  # after an error of this size, anything may follow
_LEAST_EFFECT = 1e-5  # on a result, for a difference to count
_LEAST_SHARE = 0.01  # a gradient or a weight is measured against at least this share of them all
_SUBTRACTS = ("sub", "__sub__", "__rsub__", "sub_", "add", "__add__")
_IGNORES_MASKED_VALUES = ("softmax", "attention", "exp")
_TAKE_NUMBERS = ("tensor", "as_tensor", "new_tensor")
_MOST_PARTINGS = 16


@dataclass(frozen=True)
class Parting:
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
    """A result that a parting has changed."""

    parting: Parting
    result: Record
    name: str  # of a parameter
    error: float
    records: int  # that the baseline had made by then
    is_aside: bool = False  # Python numbers were read again, and met no other tensor on the way, as a timer's do


@dataclass(slots=True, eq=False)
class _Known:
    """What is known of one tensor. Runs that have met at it share this object."""

    error: float = 0  # that rounding explains
    tolerance: float = 0  # of the narrowest dtype since the runs last met
    parting: Parting | None = None
    excess: float = 0  # the error that the parting has caused here
    is_mixed: bool = False  # since the parting, it has met a tensor that comes from elsewhere
    is_received: bool = False  # a collective has written it since the runs last met
    detour: Record | None = None  # the call to blame, among those since then that only this run made
    draws: bool = False  # on that detour
    narrowed_at: frozenset[Place] = frozenset()  # the lines on its way at which only the baseline had float64
    summary: Summary | None = None  # the baseline's
    unread: Record | None = None  # the call that made it, until another reads it


@dataclass
class Flow:
    """The state of a comparison of one thread with its counterpart."""

    is_a_helper: bool = False  # a pool gives such a thread other work in each run, and it hands its results on
    results: int = 0  # that agree
    largest_error: float = 0  # of those
    effects: list[Effect] = field(default_factory=list)  # the first of each parting
    doubt: str = ""  # the first reason why some results were not compared
    float32_errors: dict[Place, float] = field(default_factory=dict)  # of the results, by the lines that were narrowed
    records: int = 0  # of the baseline
    _position: int = 0
    _values: tuple[dict[int, _Known], dict[int, _Known]] = field(default_factory=lambda: ({}, {}))  # by their slots
    _anywhere: float = 0  # the largest error that rounding has caused so far
    _on_the_host: float = 0  # the same for the numbers that the program has read
    _tolerance: float = 0  # of the narrowest dtype so far
    _step: _Known = field(default_factory=_Known)  # what the next gradients or weights come from
    _ends_apart: set[int] = field(default_factory=set)  # the runs whose last call on a card has no counterpart

    def follow(self, pairs: Iterable[Pair]) -> "Flow":
        """Return this flow, once it has taken in all the pairs that can be compared."""
        for self._position, (left, right) in enumerate(pairs):
            self.records += left is not None
            if why := _why_it_ends(left, right):
                self.doubt = self.doubt or why
                return self
            if left and right and left.role in ("gradients", "weights"):
                self._meet_at_parameters(left, right)
            elif left and right:
                self._meet(left, right)
            elif record := left or right:
                self._go_alone(0 if left else 1, record)
            if len(self.effects) >= _MOST_PARTINGS:
                self.doubt = self.doubt or "the runs part at too many lines"
                return self
        for value in self._values[1].values():
            self._judge_if_unread(value)
        if len(self._ends_apart) == 2 and not self.is_a_helper:
            self.doubt = self.doubt or "the runs end with different calls, whose results the program never reads"
        return self

    def _inputs(self, side: int, record: Record) -> list[_Known | None]:
        inputs = [self._values[side].get(slot) for slot in record.inputs]
        for value in filter(None, inputs):
            value.unread = None
        return inputs

    def _joined(self, inputs: Sequence[_Known | None]) -> _Known:
        """Return what a call gets from its inputs. Memory that no record wrote may have any error so far."""
        joined = _Known()
        for value in inputs:
            joined.error = max(joined.error, value.error if value else self._anywhere)
            if value:
                joined.tolerance = max(joined.tolerance, value.tolerance)
                joined.draws |= value.draws
                joined.is_received |= value.is_received
                joined.narrowed_at = _union(joined.narrowed_at, value.narrowed_at)
                if value.parting and not (joined.parting and joined.parting.position <= value.parting.position):
                    joined.parting, joined.excess = value.parting, value.excess
                if value.detour and not _is_fused(joined.detour):
                    joined.detour = value.detour
        if joined.parting:
            joined.is_mixed = any(
                one.is_mixed or not (one.parting and one.parting.is_handed_in) for one in inputs if one
            )
        return joined

    def _put(self, side: int, summary: Summary, value: _Known) -> None:
        if summary.slot != UNKNOWN_SLOT:
            if (old := self._values[side].get(summary.slot)) and side:
                self._judge_if_unread(old)
            self._values[side][summary.slot] = value

    def _go_alone(self, side: int, record: Record) -> None:
        """Take in a record that the other run lacks."""
        inputs = self._inputs(side, record)
        is_the_user_s_read = record.role == "read" and record.library is None and record.is_on_a_card
        if not side and (is_the_user_s_read or record.role in ("loss", "gradients")):
            self.doubt = self.doubt or "the target's run has nothing to match the result at {}:{}".format(*record.user)
        if record.role == "call" and record.is_on_a_card:
            self._ends_apart.add(side)
        elif record.role == "test":  # those calls only steered a library
            self._ends_apart.discard(side)
        for summary in record.outputs:
            value = self._joined(inputs)
            is_a_move = record.op == "to" and value.tolerance == tolerance_of(summary.dtype)
            if not is_a_move and record.op != "forward" and (value.detour is None or _is_fused(record)):
                value.detour = record
            value.tolerance, value.draws = (
                max(value.tolerance, tolerance_of(summary.dtype)),
                value.draws or record.draws,
            )
            self._put(side, summary, value)

    def _meet(self, left: Record, right: Record) -> None:
        """Take in a record that both runs have."""
        inputs = self._inputs(0, left), self._inputs(1, right)
        is_a_look = left.role != "call" or left.op == "forward"  # each of its outputs is one of its inputs
        self._ends_apart -= {0, 1} if left.is_on_a_card or is_a_look else set()
        for at, (before, after) in enumerate(zip(left.outputs, right.outputs, strict=False)):
            if at and (len(left.outputs) != len(right.outputs) and before.shape != after.shape):
                break
            own = (inputs[0][at : at + 1], inputs[1][at : at + 1]) if is_a_look else inputs
            value = self._value_at(left, right, before, after, own)
            if left.role in ("read", "test"):
                self._on_the_host = max(self._on_the_host, value.error)
            if left.role == "loss":
                self._step = replace(value, parting=value.parting or self._joined([*own[0], *own[1]]).parting)
            if left.role in ("output", "read", "loss") and before.sketch and after.sketch:
                self._judge(value, right)
            elif not is_a_look and right.is_on_a_card and before.sketch and after.sketch:
                value.unread = right
            if after.is_part and (whole := self._values[1].get(after.slot)) and whole in inputs[1]:
                value.error = max(value.error, whole.error)  # the rest of that memory is as it was
                if whole.parting and not value.parting and not is_a_look:
                    value.parting, value.excess, value.is_mixed = whole.parting, whole.excess, True
            self._put(0, before, value)
            self._put(1, after, value)

    def _value_at(
        self, left: Record, right: Record, before: Summary, after: Summary, inputs: tuple[list[_Known | None], ...]
    ) -> _Known:
        """Return what is known of one output of a call that both runs make."""
        given = self._joined([*inputs[0], *inputs[1]])
        is_narrowed = before.dtype in NARROWER and after.dtype not in NARROWER
        if is_narrowed or any(one and one.summary and one.summary.dtype in NARROWER and one.error for one in inputs[1]):
            given.narrowed_at = _union(given.narrowed_at, frozenset([right.user]))
        if not before.sketch or not after.sketch:
            return replace(given, is_received=given.is_received or UNKNOWN_SLOT in right.inputs)
        tolerance, error = max(map(tolerance_of, (before.dtype, after.dtype))), error_between(before, after)
        self._tolerance = max(self._tolerance, tolerance)
        value = _Known(min(error, 1), tolerance, narrowed_at=given.narrowed_at, summary=before)
        if not error:
            return value
        is_same_call = left.arguments == right.arguments and before.dtype == after.dtype and inputs[0] == inputs[1]
        earlier = given.error if is_same_call else max(given.error, self._on_the_host if not inputs[1] else 0)
        earlier = max(earlier, self._on_the_host) if left.arguments != right.arguments else earlier
        allowed = allowance(max(tolerance, given.tolerance), earlier)
        if given.parting:
            # A difference may be only another way to say the same, as with masks. It then vanishes at once.
            may_vanish = not is_same_call or any(word in left.op for word in _IGNORES_MASKED_VALUES)
            is_explained = error <= (min(allowed, given.excess / 10) if may_vanish else 0) or error <= 3 * earlier
            parting = given.parting
        else:
            only_grows = earlier > 0 and (is_same_call or is_discrete(before.dtype) or earlier >= _LOST)
            is_explained = error <= allowed or only_grows or right.is_late or _is_a_remainder(left, before, inputs[0])
            ours, theirs = self._joined(inputs[1]), self._joined(inputs[0])
            is_random = (left.draws or theirs.draws) and (right.draws or ours.draws)
            blamed = ours.detour or right
            is_handed_in = right.op in _TAKE_NUMBERS and not right.inputs and left.arguments != right.arguments
            measured = before, after, error, allowed, self._position
            parting = Parting(blamed, right, *measured, theirs.detour, is_random, is_handed_in, given.is_received)
        if is_explained:
            self._anywhere = max(self._anywhere, value.error)
            for one in filter(None, (*inputs[0], *inputs[1])):
                one.detour = None if error <= allowed else one.detour
            return value
        return replace(value, error=earlier, parting=parting, excess=error, is_mixed=given.is_mixed)

    def _meet_at_parameters(self, left: Record, right: Record) -> None:
        """Take in all the gradients of a backward pass, or all the weights after a step."""
        by_name, source = {summary.name: summary for summary in right.outputs if summary.sketch}, self._step
        pairs = [(one, by_name[one.name]) for one in reversed(left.outputs) if one.sketch and one.name in by_name]
        if left.is_scaled and any(before.non_finite for before, _ in pairs):
            return  # both scalers skip this step
        least = _LEAST_SHARE * math.hypot(*(size_of(before) for before, _ in pairs))
        allowed, worst = allowance(self._tolerance, self._anywhere), _Known(narrowed_at=source.narrowed_at)
        name, self._ends_apart = "", set()
        for before, after in pairs:
            error = error_between(before, after, least)
            value = _Known(min(error_between(before, after), 1), narrowed_at=source.narrowed_at)
            is_beyond = error > allowed and not right.is_late and self._anywhere < _LOST
            if is_beyond or (source.parting and error > max(3 * source.error, _LEAST_EFFECT)):
                own = Parting(right, right, before, after, error, allowed, self._position, None)
                value.parting, value.excess, value.error = source.parting or worst.parting or own, error, 0
                if not worst.parting:
                    worst.parting, worst.excess, name = value.parting, error, before.name
            else:
                worst.error = max(worst.error, min(error, 1))
            self._put(0, before, value)
            self._put(1, after, value)
        if pairs:
            self._anywhere, self._step = max(self._anywhere, worst.error), worst
            self._judge(worst, right, name)

    def _judge_if_unread(self, value: _Known) -> None:
        """A value that no call has read may have been saved, or be all that the program gives."""
        if (record := value.unread) and (record.library is None or (value.parting and not self.is_a_helper)):
            value.unread = None
            self._judge(value, record)

    def _judge(self, value: _Known, result: Record, name: str = "") -> None:
        """Count one of the program's results."""
        error = value.excess if value.parting else value.error
        for line in value.narrowed_at:
            self.float32_errors[line] = max(self.float32_errors.get(line, 0), error)
        if value.parting and error > _LEAST_EFFECT:
            is_aside = value.parting.is_handed_in and not value.is_mixed and result.role in ("read", "call")
            if not any(
                one.is_aside == is_aside and _is_at_one_line(one.parting, value.parting) for one in self.effects
            ):
                self.effects.append(Effect(value.parting, result, name, error, self.records, is_aside))
        elif error > math.sqrt(max(self._tolerance, tolerance_of("float32"))):
            how = "too late in the run to tell why" if result.is_late else "but only because rounding errors have grown"
            self.doubt = self.doubt or "the results differ from {}:{} on, {}".format(*result.user, how)
        else:
            self.results, self.largest_error = self.results + 1, max(self.largest_error, error)


def _why_it_ends(left: Record | None, right: Record | None) -> str:
    """Return why nothing from this pair on can be compared, if that is so."""
    for record in (right, left):
        if record and record.role == "made up":
            return record.op
    if not left or not right or left.role not in ("gradients", "weights"):
        return ""
    overflows = [any(summary.non_finite for summary in one.outputs) for one in (left, right)]
    if not (left.is_scaled or right.is_scaled):
        why = f"the {left.role} have values that are not finite, in both runs" if all(overflows) else ""
    else:
        is_apart = (left.is_scaled and overflows[0]) != (right.is_scaled and overflows[1])
        why = "a GradScaler skips a step in only one of the runs" if is_apart else ""
    return "at {}:{} {}".format(*right.user, why) if why else ""


def _is_a_remainder(record: Record, summary: Summary, inputs: list[_Known | None]) -> bool:
    """Return whether a difference of two equal values has left nothing but rounding, in the baseline too."""
    sizes = (size_of(value.summary) for value in inputs if value and value.summary)
    return record.op in _SUBTRACTS and size_of(summary) <= tolerance_of(summary.dtype) / 10 * max(sizes, default=-1)


def _is_fused(record: Record | None) -> bool:
    return record is not None and record.op.startswith("npu_")


def _is_at_one_line(one: Parting, other: Parting) -> bool:
    return (one.blamed.user, one.blamed.library) == (other.blamed.user, other.blamed.library)


@functools.lru_cache(maxsize=1024)
def _union(one: frozenset[Place], other: frozenset[Place]) -> frozenset[Place]:
    return one | other
