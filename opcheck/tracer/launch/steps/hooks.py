"""Tells the loops what torch does, and cuts the batches of a DataLoader that a library reads."""

import functools
import linecache
import weakref
from typing import Any

import torch
from torch.nn.modules.module import register_module_forward_pre_hook
from torch.optim.optimizer import register_optimizer_step_post_hook

from opcheck.torch_tools import internals, modes
from opcheck.tracer.launch.steps.loops import Loop, Loops
from opcheck.tracer.places import Owner, Places


def install(loops: Loops) -> None:
    clock = loops.clock
    patches = loops.run.patches

    def before_a_module(module: Any, _: Any) -> None:
        if not modes.is_compiling() and modes.running_modules() == 1 and next(module.parameters(), None) is not None:
            clock.note_forward(module, is_inference=not (module.training and torch.is_grad_enabled()))

    def backward(real: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not modes.running_modules() and modes.running_node() is None:
            clock.note_backward()
        return real(*args, **kwargs)

    def start_optimizer(real: Any, /, *args: Any, **kwargs: Any) -> None:
        clock.has_optimizer = True
        real(*args, **kwargs)

    def after_an_update(optimizer: Any, *_: Any) -> None:
        if not modes.running_modules():
            clock.note_update(optimizer)

    patches.callback(register_module_forward_pre_hook(before_a_module).remove)
    patches.callback(register_optimizer_step_post_hook(after_an_update).remove)
    patches.wrap(torch.optim.Optimizer, "__init__", start_optimizer)
    patches.wrap(torch.autograd, "backward", backward)
    internals.wrap_next_batch(patches.wrap, functools.partial(_next_batch, loops, weakref.WeakKeyDictionary()))


def _next_batch(loops: Loops, running: weakref.WeakKeyDictionary[Any, Loop], real: Any, batches: Any) -> Any:
    places = loops.run.places
    if internals.is_at_first_batch(batches) or batches not in running:
        running[batches] = Loop(loops, places.here()[0], has_batches=True)
        return real(batches)
    batch = real(batches)
    if not running[batches].end_turn() or _is_asked_with_next(places):
        return batch
    loops.note_cut(running[batches], batches)
    raise StopIteration


def _is_asked_with_next(places: Places) -> bool:
    """Return whether the user's code calls `next`, which may not expect the batches to end."""
    frames = (frame for owner, frame in places.callers() if owner is Owner.USER)
    return any("next(" in linecache.getline(frame.f_code.co_filename, frame.f_lineno or 0) for frame in frames)
