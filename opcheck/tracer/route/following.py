"""Keeps tracing where torch's modes do not reach by themselves: threads, the backward pass, TorchScript, optimizers."""

import functools
import sys
import threading
from collections.abc import Callable
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook

from opcheck.core.commands import without_parameters
from opcheck.core.facts import ApiUsed, RanTest, RuleBroken
from opcheck.torch_tools import modes, scripts, storages
from opcheck.tracer.call import TracedCall, is_card
from opcheck.tracer.card.emulation import Emulation
from opcheck.tracer.card.memory import ACTIVATIONS, GRADIENTS, OPTIMIZER, PARAMETERS, Memory
from opcheck.tracer.handover import hand_over
from opcheck.tracer.naming import Api
from opcheck.tracer.record.recorder import Recorder
from opcheck.tracer.record.steps import BACKWARD
from opcheck.tracer.route.functions import FunctionRoute
from opcheck.tracer.run import Run


def install(run: Run, route: FunctionRoute, emulation: Emulation, recorder: Recorder) -> None:
    _follow_threads(run, route)
    _follow_backward(run, route, emulation.cards.memory, recorder)
    _follow_scripts(route, emulation, recorder)
    _follow_optimizers(run, emulation.cards.memory)
    _keep_fused_paths(run)
    if run.folder:
        run.after_import("_pytest.runner", functools.partial(_follow_tests, run, recorder))


def _follow_threads(run: Run, route: FunctionRoute) -> None:
    """Turn tracing on in each new thread, since each thread has modes of its own."""

    def traced(function: Callable[..., Any]) -> Callable[..., Any]:
        place = run.places.here()[0]

        def in_the_thread(*args: Any, **kwargs: Any) -> None:
            run.places.thread_started_at(place)
            with route.tracing():
                hand_over(function, *args, **kwargs)

        return in_the_thread

    def start(real: Any, thread: Any) -> None:
        thread.run = traced(thread.run)
        real(thread)

    run.patches.wrap(threading.Thread, "start", start)
    run.patches.wrap(sys.modules["_thread"], "start_new_thread", lambda real, first, *rest: real(traced(first), *rest))


def _follow_backward(run: Run, route: FunctionRoute, memory: Memory, recorder: Recorder) -> None:
    """Turn the function mode on again inside `backward`, so that hooks and checkpoints are traced."""
    running = route.running

    def around(run_engine: Callable[[], Any]) -> Any:
        run.places.fallback = run.places.here()[0]  # a device's autograd thread has no frames of the user's
        if modes.running_node() is None:
            recorder.steps.start(BACKWARD)
        before = (memory.role, running.mix)
        memory.role = GRADIENTS
        running.mix = None
        try:
            with route.function_mode():
                return hand_over(run_engine)
        except RuntimeError as error:
            recorder.note_error("backward", error)
            raise
        finally:
            memory.role, running.mix = before
            recorder.labeller.catch_up()

    modes.wrap_autograd_engine(run.patches.replace, around)


def _follow_scripts(route: FunctionRoute, emulation: Emulation, recorder: Recorder) -> None:
    """TorchScript sees where tensors really live. So its own moves do nothing, and one that has any is not checked."""
    running = route.running

    def call_script(real: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        before = running.script_card, running.mix
        with modes.without_function_modes():
            call = TracedCall(function, Api(function.name, "", "", False), args, kwargs)
            call.inputs += scripts.own_tensors(function)
            emulation.locate(call)
            running.script_card = call.device if is_card(call.device) else None
            mix = emulation.mix_of(call)
            running.mix = None if mix is None or scripts.moves_tensors(function) else mix
            try:
                with scripts.without_jit_fusion():  # it would fuse calls into kernels of its own, and hide them
                    return real(function, *args, **kwargs)
            finally:
                running.script_card, running.mix = before
                recorder.labeller.catch_up()

    scripts.wrap_script_calls(emulation.run.patches.wrap, call_script)


def _follow_optimizers(run: Run, memory: Memory) -> None:
    def add_group(real: Any, optimizer: Any, param_group: Any) -> None:
        """Sharding gives a parameter new memory, which only the optimizer shows to be a parameter's."""
        real(optimizer, param_group)
        for parameter in optimizer.param_groups[-1]["params"]:
            memory.change(storages.storage_address(parameter), role=PARAMETERS)

    run.patches.wrap(torch.optim.Optimizer, "add_param_group", add_group)
    for hook in (
        register_optimizer_step_pre_hook(lambda *_: setattr(memory, "role", OPTIMIZER)),
        register_optimizer_step_post_hook(lambda *_: setattr(memory, "role", ACTIVATIONS)),
    ):
        run.patches.callback(hook.remove)


def _follow_tests(run: Run, recorder: Recorder, runner: Any) -> None:
    """Say what each test under pytest has called and used, so that the verdict can name those that would fail."""

    def around_a_test(real: Any, item: Any, *args: Any, **kwargs: Any) -> Any:
        recorder.calls.made_since_last_test()
        run.log.lately_said.clear()
        try:
            return real(item, *args, **kwargs)
        finally:
            said = list(run.log.lately_said)
            uses = {(fact.name, fact.user) for fact in said if isinstance(fact, ApiUsed)}
            uses |= {(fact.op, fact.user) for fact in said if isinstance(fact, RuleBroken)}
            run.log.write(RanTest(without_parameters(item.nodeid), recorder.calls.made_since_last_test(), tuple(uses)))

    run.patches.wrap(runner, "runtestprotocol", around_a_test)


def _keep_fused_paths(run: Run) -> None:
    """Keep attention layers on their fused path. Any function mode would turn it off, and hide its fallback."""
    plain = (*storages.ORDINARY, type(None))

    def has_torch_function(real: Callable[[Any], bool], values: Any) -> bool:
        return real(values) and not all(type(value) in plain for value in values)

    run.patches.wrap(torch.overrides, "has_torch_function", has_torch_function)
