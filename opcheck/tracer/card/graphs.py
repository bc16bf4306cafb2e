"""Captured graphs. A capture keeps its kernels with their tensors, and a replay runs them again.

A card runs nothing while it captures. Here the kernels do run, so what they change in place is put back afterwards.
"""

import contextlib
import functools
import types
from collections.abc import Callable, Iterator
from typing import Any

import torch

from opcheck.core.card_rules import CardRule
from opcheck.torch_tools import internals, modes, storages
from opcheck.torch_tools.tensors import map_leaves, tensors_in
from opcheck.tracer.call import TracedCall, is_card
from opcheck.tracer.card.breaches import Breaches
from opcheck.tracer.card.host_reads import waits_for_the_card
from opcheck.tracer.card.inert import Inert, do_nothing, returning
from opcheck.tracer.run import Run

_HOOKS = ("capture_start", "capture_end", "post_instantiate", "replay_start", "replay_end")
_FIX = "Move it out of the capture. Inside one, keep every value on the card, and every size fixed."
Step = Callable[[], None]


class Capture:
    def __init__(self, run: Run, breaches: Breaches) -> None:
        self._run = run
        self._breaches = breaches
        self._steps: list[Step] = []
        self._before: list[tuple[torch.Tensor, torch.Tensor]] = []  # each tensor that was changed, with its old values
        self.is_on = False

    def check(self, call: TracedCall) -> None:
        if any(map(is_card, call.places)) and waits_for_the_card(call):
            self.check_wait(call.api.op or call.api.name)

    def check_wait(self, op: str) -> None:
        if self.is_on:
            says = "the host waits for the card here, while a graph is being captured and nothing runs"
            self._breaches.refuse(CardRule.CAPTURE, op, says, _FIX)

    def save_written_tensors(self, kernel: Any, args: Any, kwargs: Any) -> None:
        if not (internals.has_tag(kernel, "inplace_view") or self._run.job.no_weights):
            with modes.without_function_modes():
                self._before += [
                    (tensor.detach(), tensor.detach().clone()) for tensor in internals.written_by(kernel, args, kwargs)
                ]

    def _finish(self) -> tuple[Step, ...]:
        """End the capture, and return its steps."""
        steps = tuple(self._steps)
        self._steps = []
        self.is_on = False
        with _unseen():
            while self._before:
                tensor, values = self._before.pop()
                tensor.copy_(values)
        return steps

    def keep(self, launch: Callable[[Any, Any], Any], kernel: Any, args: Any, kwargs: Any, result: Any) -> None:
        """Keep a kernel that has just run. `launch(args, kwargs)` runs it again."""
        if internals.is_view(kernel) or internals.has_tag(kernel, "inplace_view"):
            return
        with modes.without_function_modes():
            # Aliases keep the memory and the shapes of this moment, whatever the program does to its tensors later.
            args, kwargs, outputs = map_leaves(_alias, (args, kwargs, tensors_in(result)))
        self._steps.append(functools.partial(self._run_again, launch, args, kwargs, outputs))

    def keep_a_gap(self, op: str) -> None:
        """Keep a call that a replay cannot run again."""
        words = f"`replay` does not run {op} again, so the values after it are made up"
        self._steps.append(functools.partial(self._run.make_up, words))

    def _run_again(self, launch: Any, args: Any, kwargs: Any, outputs: list[torch.Tensor]) -> None:
        for output, fresh in zip(outputs, tensors_in(launch(args, kwargs)), strict=False):
            if output.shape == fresh.shape and not (storages.share_memory(output, fresh) or self._run.job.no_weights):
                output.copy_(fresh)

    def api(self, synchronize: Callable[[], None]) -> dict[str, Any]:
        """Return the members of a device's module that deal with graphs, and the class of a graph as `Graph`."""
        capture = self

        class Graph(Inert):
            """Its calls are traced as they are captured, so a replay has none to add."""

            _steps: tuple[Step, ...] = ()

            def capture_begin(self, *_: Any, **__: Any) -> None:
                capture._steps = []
                capture.is_on = True

            def capture_end(self) -> None:
                self._steps = capture._finish()

            def replay(self) -> None:
                with _unseen():
                    for step in self._steps:
                        step()

            def reset(self) -> None:
                self._steps = ()

            capture_end_pre = capture_end
            capture_end_post = do_nothing
            instantiate = update = enable_debug_mode = debug_dump = do_nothing
            register_generator_state = retain_object = do_nothing
            pool = returning((0, 1))
            pools = returning([(0, 1)])

        for name in (*(f"register_{moment}_hook" for moment in _HOOKS), "register_destroy_callback"):
            setattr(Graph, name, returning(types.SimpleNamespace(remove=do_nothing)))

        class Capturing:
            def __init__(self, *args: Any, **kwargs: Any) -> None:
                self._graph = next(value for value in (*args, *kwargs.values()) if isinstance(value, Graph))

            def __enter__(self) -> None:
                synchronize()
                self._graph.capture_begin()

            def __exit__(self, *_: Any) -> None:
                self._graph.capture_end()

        class Pool(Inert):
            id = (0, 1)
            allocator = None
            use_count = returning(1)
            snapshot = returning([])

        return {
            "Graph": Graph,
            "MemPool": Pool,
            "graph": Capturing,
            "use_mem_pool": Inert,
            "graph_pool_handle": returning((0, 1)),
            "is_current_stream_capturing": lambda: capture.is_on,
            "make_graphed_callables": lambda callables, *_, **__: callables,
        }


@contextlib.contextmanager
def _unseen() -> Iterator[None]:
    with modes.without_function_modes(), modes.without_kernel_modes(), torch.inference_mode():
        yield


def _alias(value: Any) -> Any:
    return value.detach() if isinstance(value, torch.Tensor) else value
