"""What a thread has done so far: its forward passes, backward passes and updates. A loop tells its steps by these."""

import itertools
import threading
import weakref
from typing import Any, NamedTuple


class Turn(NamedTuple):
    """What happened in one turn of a loop. Each model and each optimizer has a number of its own."""

    models: set[int]  # that have had a forward pass
    has_inference: bool  # one of those passes needed no gradients
    optimizers: set[int]
    has_backward: bool


class StepClock(threading.local):
    def __init__(self) -> None:
        self.time = 0  # it counts the events
        self.has_optimizer = False
        self._numbers: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
        self._unused_numbers = itertools.count()
        self._forward_at: dict[int, int] = {}
        self._inference_at = 0
        self._updated_at: dict[int, int] = {}
        self._backward_at = 0

    def note_forward(self, model: object, is_inference: bool) -> None:
        self.time += 1
        self._forward_at[self._number_of(model)] = self.time
        if is_inference:
            self._inference_at = self.time

    def note_backward(self) -> None:
        self.time += 1
        self._backward_at = self.time

    def note_update(self, optimizer: object) -> None:
        self.time += 1
        self._updated_at[self._number_of(optimizer)] = self.time

    def turn_since(self, start: int) -> Turn:
        """Return what has happened since the time was `start`."""
        return Turn(
            models={model for model, time in self._forward_at.items() if time > start},
            has_inference=self._inference_at > start,
            optimizers={optimizer for optimizer, time in self._updated_at.items() if time > start},
            has_backward=self._backward_at > start,
        )

    def _number_of(self, thing: object) -> int:
        return self._numbers.setdefault(thing, next(self._unused_numbers))
