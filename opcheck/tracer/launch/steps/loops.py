"""Runs the loops that were rewritten, and cuts each one that has had its steps."""

import builtins
import contextlib
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from typing import Any

from opcheck.core.facts import LoopCut, Place
from opcheck.tracer.launch.steps.clock import StepClock
from opcheck.tracer.launch.steps.loop_rewrite import FOR_LOOP, WHILE_LOOP
from opcheck.tracer.run import Run

_MOST_ACCUMULATED = 128  # backward passes for which a loop waits for an update
_MOST_CHOICES = 16  # a list this short holds choices, such as dtypes, and each may run other code
_MOST_WHOLE_TURNS = 1000  # of a loop that may run again, uncut
_MOST_UNROLLED = 1000  # forward passes that one backward pass may follow
_TURNS_AFTER_A_JUMP = 3  # a loop may test its counter before or after it counts


class Loop:
    """One run of a loop. It counts the turns that hold a whole step."""

    def __init__(self, loops: "Loops", place: Place, only_accumulates: bool = False, has_batches: bool = False) -> None:
        job = loops.run.job
        self.place = place
        self._clock = loops.clock
        self._wanted = _MOST_WHOLE_TURNS if "{}:{}".format(*place) in job.whole_loops else job.steps or 0
        self._only_accumulates = only_accumulates
        self._has_batches = has_batches
        self._turn_start = self._clock.time
        self.length = 0  # its turns, if they are known
        self._passes = 0
        self._steps = 0
        self.trains = False
        self._accumulated = 0
        self._actors: set[int] = set()  # the models and the optimizers of its steps

    def end_turn(self) -> bool:
        """Return whether the loop has had its steps. One over layers never has, since each turn has a new model."""
        if self._turn_start == self._clock.time:
            return False
        turn = self._clock.turn_since(self._turn_start)
        self._turn_start = self._clock.time
        self.trains = self.trains or turn.has_backward or bool(turn.optimizers)
        if not (self.trains or turn.has_inference or self._may_cut_a_forward_pass()):
            return False
        if turn.optimizers:
            self._accumulated = 0
        elif turn.has_backward and self._waits_for_an_update():
            self._accumulated += 1
            return False
        self._steps += 1
        actors = turn.optimizers or turn.models
        if self._steps == 1:
            is_a_step = self.trains or self._has_batches
        else:
            is_a_step = actors <= self._actors
        self._actors |= actors
        return is_a_step and self._steps >= self._wanted

    def _may_cut_a_forward_pass(self) -> bool:
        """A pass that needs gradients may be only a part of a step, as in a short loop that unrolls an RNN."""
        self._passes += 1
        return self._has_batches or max(self._passes, self.length) > _MOST_UNROLLED

    def _waits_for_an_update(self) -> bool:
        may_update = self._clock.has_optimizer and not self._only_accumulates
        return may_update and self._accumulated < _MOST_ACCUMULATED


class WhileTurn:
    """What the start of each turn of a `while` loop is given."""

    def __init__(self, note_cut: Callable[[], None]) -> None:
        self._note_cut = note_cut
        self.wants_to_jump = False
        self.is_near_the_end = False

    def jump(self, counter: Any, limit: Callable[[], Any]) -> Any:
        """Return the value that the loop's counter has in the last turn, or its own if that is not known."""
        self.wants_to_jump = False
        try:
            last = int(limit()) - 1
        except Exception:  # the limit may be None, or have no value yet
            return counter
        self.is_near_the_end = type(counter) is int and last >= counter
        if self.is_near_the_end and last > counter:
            self._note_cut()
        return last if self.is_near_the_end else counter


class Loops:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.clock = StepClock()
        run.patches.add(builtins, FOR_LOOP, self._for_loop)
        run.patches.add(builtins, WHILE_LOOP, self._while_loop)

    def note_cut(self, loop: Loop, source: object = None) -> None:
        """`source` is what a `for` loop takes its items from."""
        is_too_long = source is None or (_length_of(source) or 0) > _MOST_WHOLE_TURNS
        self.run.log.write(LoopCut(loop.place, time.time(), not loop.trains and not is_too_long))

    def _for_loop(self, file: str, line: int, only_accumulates: bool, items: Iterable[Any]) -> Iterable[Any]:
        source = getattr(items, "iterable", items) if "tqdm" in str(type(items).__module__) else items
        place = self.run.places.classify(file)[1], line
        if isinstance(source, list | tuple | set | dict) and len(source) <= _MOST_CHOICES:
            return items
        loop = Loop(self, place, only_accumulates, _is_a(source, "torch.utils.data", "DataLoader"))
        loop.length = _length_of(source) or 0
        return self._first_and_last(loop, iter(items), source)

    def _first_and_last(self, loop: Loop, items: Iterator[Any], source: Any) -> Iterator[Any]:
        for turns, item in enumerate(items, 1):
            yield item
            if loop.end_turn() and not _is_a(item, "torch.nn", "Module"):
                has_a_last = _has_a_last_item(source) and loop.length > turns
                if not loop.length or loop.length > turns + has_a_last:
                    self.note_cut(loop, source)
                if has_a_last:
                    yield source[-1]
                return

    def _while_loop(self, file: str, line: int, only_accumulates: bool, has_counter: bool) -> Iterator[WhileTurn]:
        loop = Loop(self, (self.run.places.classify(file)[1], line), only_accumulates)
        turn = WhileTurn(lambda: self.note_cut(loop))
        yield turn
        while not loop.end_turn():
            yield turn
        if has_counter:
            turn.wants_to_jump = True
            yield turn
        if turn.is_near_the_end:
            yield from [turn] * (_TURNS_AFTER_A_JUMP - 1)
        self.note_cut(loop)


def _has_a_last_item(source: object) -> bool:
    return isinstance(source, Sequence) or _is_a(source, "torch", "Tensor") or _is_a(source, "numpy", "ndarray")


def _length_of(source: object) -> int | None:
    """Return the number of items, if the source tells."""
    with contextlib.suppress(Exception):  # the program itself may never ask
        if isinstance(source, Sized):
            return len(source)
    return None


def _is_a(value: object, module: str, name: str) -> bool:
    """The program may not have imported torch."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))
