"""Counts a program's steps, and tells the calls inside them from set-up.

A step is one backward pass. In a program that has none, it is one call of an outermost module.
"""

import statistics
from collections import Counter
from collections.abc import Hashable
from typing import Any

import torch
from torch.nn.modules.module import register_module_forward_pre_hook

from opcheck.core.facts import StepsCounted
from opcheck.torch_tools import modes
from opcheck.tracer.record.call_log import LoggedCall
from opcheck.tracer.run import Run

BACKWARD = "backward"


class Steps:
    def __init__(self, run: Run) -> None:
        self._log = run.log
        self._start_afresh()
        run.log.on_flush.append(self._settle)
        run.log.on_fork.append(self._start_afresh)
        run.patches.callback(register_module_forward_pre_hook(self._before_a_module).remove)

    def _start_afresh(self) -> None:
        self.passes = 0  # forward and backward ones
        self._is_outermost: dict[Hashable, bool] = {}  # by a module's id and class, since a later one may get its id
        self._runs: Counter[Hashable] = Counter()  # of each outermost module in each mode, and of the backward pass
        self._with_calls: set[Hashable] = set()
        self._running: Hashable = None
        # The calls that only one pass has seen so far, each with the pass that it is a part of, and its count then.
        self._seen_once: dict[LoggedCall, tuple[Hashable, int]] = {}

    def _before_a_module(self, module: Any, _: Any) -> None:
        if modes.is_compiling():
            return
        key = id(module), id(type(module))
        if (is_outermost := self._is_outermost.get(key)) is None:
            is_outermost = self._is_outermost[key] = modes.running_modules() == 1
        if is_outermost and modes.running_node() is None:
            self.start((key, module.training, torch.is_grad_enabled()))

    def start(self, kind_of_pass: Hashable) -> None:
        """Note that a forward or a backward pass starts."""
        self._look_for_repeats()
        self.passes += 1
        self._running = kind_of_pass
        self._runs[kind_of_pass] += 1
        if self.passes & (self.passes - 1) == 0:  # so that a killed program has told about how many there were
            self._log.write(StepsCounted(self._count()))

    def watch(self, logged: LoggedCall, is_in_autograd: bool) -> None:
        """Take note of a call that is made for the first time."""
        is_in_a_module = modes.running_modules() > 0
        self._with_calls.update([self._running] if is_in_a_module else [])
        self._seen_once[logged] = self._running if is_in_a_module else BACKWARD if is_in_autograd else None, 0

    def _look_for_repeats(self) -> None:
        for logged, (part_of, count) in list(self._seen_once.items()):
            if not count:
                self._seen_once[logged] = part_of, logged.count
            elif logged.count > count:
                self._seen_once.pop(logged, None)
                logged.place_in_the_step()

    def _count(self) -> int:
        repeated = [runs for kind in list(self._with_calls) if (runs := self._runs[kind]) > 1]
        return self._runs[BACKWARD] or statistics.median_low(repeated or [min(self.passes, 1)])

    def _settle(self) -> None:
        """A pass that ran only once is the step. In a program with no passes, whatever repeats is, or else all."""
        self._look_for_repeats()
        has_a_loop = any(logged.count > 1 and not _is_called_by_torch(logged) for logged in list(self._seen_once))
        for logged, (part_of, _) in list(self._seen_once.items()):
            if self._runs[part_of] == 1 or (not self.passes and (logged.count > 1 or not has_a_loop)):
                logged.place_in_the_step()
        if self.passes:
            self._log.write(StepsCounted(self._count()))


def _is_called_by_torch(logged: LoggedCall) -> bool:
    """Return whether a call is one of those that torch repeats in a module's set-up, once for each parameter."""
    return bool(logged.key.library and logged.key.library[0].startswith("torch/nn/"))
