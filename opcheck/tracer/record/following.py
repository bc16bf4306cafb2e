"""Keeps recording where torch's modes do not reach by themselves: threads, the backward pass and optimizers."""

import threading
from collections.abc import Callable
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook

from opcheck.torch_tools import modes, storages
from opcheck.tracer.emulate.machine import Machine
from opcheck.tracer.memory import ACTIVATIONS, GRADIENTS, OPTIMIZER, PARAMETERS
from opcheck.tracer.record.recorder import Recorder


def install(machine: Machine, recorder: Recorder) -> None:
    _follow_threads(machine, recorder)
    _follow_backward(machine, recorder)
    _follow_optimizers(machine)
    _keep_fused_paths(machine)


def _follow_threads(machine: Machine, recorder: Recorder) -> None:
    """Turn recording on in each new thread, since each thread has modes of its own."""

    def start(real: Any, thread: Any) -> None:
        run, place = thread.run, machine.places.here()[0]

        def traced_run() -> None:
            machine.places.thread_started_at(place)
            with recorder.recording():
                run()

        thread.run = traced_run
        real(thread)

    machine.patches.wrap(threading.Thread, "start", start)


def _follow_backward(machine: Machine, recorder: Recorder) -> None:
    """Turn the function mode on again inside `backward`, so that hooks and checkpoints are recorded."""
    places, memory = machine.places, machine.tags.memory

    def around(run: Callable[[], Any]) -> Any:
        places.fallback = places.here()[0]  # a device's autograd thread has no frames of the user's
        before, memory.role = memory.role, GRADIENTS
        try:
            with recorder.function_mode():
                return run()
        except RuntimeError as error:
            machine.ledger.say("call raised", ("backward", type(error).__name__, *places.fallback))
            raise
        finally:
            memory.role = before

    modes.wrap_autograd_engine(machine.patches.replace, around)
    modes.keep_checkpoints_consistent(machine.patches.replace)


def _follow_optimizers(machine: Machine) -> None:
    memory = machine.tags.memory

    def add_group(real: Any, optimizer: Any, param_group: Any) -> None:
        """Sharding gives a parameter new memory, which only the optimizer shows to be a parameter's."""
        real(optimizer, param_group)
        for parameter in optimizer.param_groups[-1]["params"]:
            memory.change(storages.storage_address(parameter), role=PARAMETERS)

    machine.patches.wrap(torch.optim.Optimizer, "add_param_group", add_group)
    for hook in (
        register_optimizer_step_pre_hook(lambda *_: setattr(memory, "role", OPTIMIZER)),
        register_optimizer_step_post_hook(lambda *_: setattr(memory, "role", ACTIVATIONS)),
    ):
        machine.patches.callback(hook.remove)


def _keep_fused_paths(machine: Machine) -> None:
    """Keep attention layers on their fused path. Any function mode would turn it off, and hide its fallback."""
    plain = (*storages.ORDINARY, type(None))
    machine.patches.wrap(
        torch.overrides,
        "has_torch_function",
        lambda real, values: real(values) and not all(type(value) in plain for value in values),
    )
