"""Traces each torch function that a program calls. The function mode sees the names that people write."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch

from opcheck.torch_tools import modes
from opcheck.torch_tools.tensors import tensors_in
from opcheck.tracer.call import TracedCall, is_card
from opcheck.tracer.card import autocast
from opcheck.tracer.card.mixing import Mix
from opcheck.tracer.handover import hand_over, leaving_the_tracer
from opcheck.tracer.naming import TO, is_vendor_op
from opcheck.tracer.profiles import conversions
from opcheck.tracer.profiles.autocast import check_host_autocast
from opcheck.tracer.profiles.translator import Translator
from opcheck.tracer.record.labels import Label, nodes_of
from opcheck.tracer.record.recorder import Recorder
from opcheck.tracer.route import shortcut
from opcheck.tracer.route.kernels import KernelRoute
from opcheck.tracer.route.originals import Originals
from opcheck.tracer.route.repeats import RepeatKeys, Repeats
from opcheck.tracer.route.running import Running

_AUTOCAST = TO._replace(name="autocast")


class FunctionRoute:
    def __init__(self, translator: Translator, recorder: Recorder) -> None:
        self._translator = translator
        self._emulation = translator.emulation
        self._recorder = recorder
        self._cards = translator.cards
        self._originals = Originals(translator.run.places)
        self.running = Running()
        self._kernels = KernelRoute(self._emulation, recorder, self.running, self.function_mode)
        self._repeats = Repeats(self._emulation, recorder)
        self._shortcut = shortcut.handler(self._emulation, recorder, self.running, self._repeats, self._trace_function)
        if translator.run.job.compares:
            from opcheck.tracer.values.calls import noting_values  # most runs do without it

            self._shortcut = noting_values(self._shortcut, self._emulation)

    def function_mode(self) -> Any:
        """Return a context in which functions take this route. It does nothing if they already do."""
        if modes.has_function_mode():
            return contextlib.nullcontext()
        if self.running.call is None:
            return modes.function_mode(self._shortcut)

        def without_shortcut(_: Any, function: Any, __: Any, args: Any = (), kwargs: Any = None) -> Any:
            return self._trace_function(function, args, kwargs, None)

        return modes.function_mode(without_shortcut)  # the shortcut would hide kernels from the running call

    @contextlib.contextmanager
    def tracing(self) -> Iterator[None]:
        """Return a context in which this thread's calls are traced."""
        with self._kernels.mode(), self.function_mode():
            yield

    def _trace_function(self, function: Any, args: tuple[Any, ...], kwargs: Any, keys: RepeatKeys | None) -> Any:
        """Return a function's result. With `keys`, its repeats may take the shortcut."""
        try:
            function, api = self._originals.of(function)
            kwargs = kwargs or {}
            if conversions.is_a_question(api, args, kwargs):
                if api.name == "_parse_to":  # as in `module.to(tensor)`
                    self._recorder.origins.note_models(tensors_in(args))
                return conversions.answer(self._translator, function, api, args, kwargs)
            if api.is_metadata or self.running.call is not None:
                return hand_over(function, *args, **kwargs)
            with modes.without_function_modes():
                call = conversions.translate(self._translator, function, api, args, kwargs)
            if modes.is_working_out_shapes():
                return self._emulation.compute_shapes(call)
            if modes.count_kernel_modes():
                return self._trace_call(call, keys)
            with self._kernels.mode():  # the program has turned it off
                return self._trace_call(call, None)
        except Exception as error:
            leaving_the_tracer(error)
            raise

    def _trace_call(self, call: TracedCall, keys: RepeatKeys | None) -> Any:
        emulation = self._emulation
        recorder = self._recorder
        with modes.without_function_modes():  # a subclass of Tensor must see only the program's own calls
            emulation.locate(call)
        if self._translator.host_autocast:
            check_host_autocast(self._translator, call)
        if self._cards.emulates(call.device) and modes.is_autocast_on(self._cards.shown):
            if extension_rule := autocast.extension_autocast_rule(
                self._cards, emulation.breaches, call, self._autocast
            ):
                with self.function_mode():
                    return extension_rule()
            autocast.cast_inputs(self._cards, emulation.breaches, call, self._autocast)
        with modes.without_function_modes():
            recorder.labeller.catch_up()
            mix = emulation.check(call)
            input_nodes = nodes_of(call.inputs)
            call.is_in_autograd = bool(input_nodes)
            args, kwargs = emulation.args_for_real_device(call)
        self._run(call, mix, args, kwargs)
        with modes.without_function_modes():
            emulation.place(call, mix)
            if not call.api.op or (call.is_a_conversion and call.result is call.inputs[0]):
                recorder.origins.note(call)  # each of its kernels has been noted, if it ran any
                logged = None
            else:
                logged = recorder.note(call)
                if input_nodes:
                    recorder.labeller.label(call.outputs or call.inputs[:1], Label(logged, call.device), input_nodes)
            if keys and call.api.op and call.may_repeat and not (mix and mix.is_broken):
                self._repeats.learn(keys, logged, call)
        return call.result

    def _run(self, call: TracedCall, mix: Mix | None, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        """Run a call. If it is an operator, its kernels count as its own. If not, each is noted by itself."""
        running = self.running
        emulation = self._emulation
        outer_mix = running.mix
        running.mix = mix
        running.call = call if call.api.op else None
        try:
            if is_vendor_op(call.api.op) and self._cards.is_emulated:
                call.finish(self._translator.run_vendor_op(call, args, kwargs))
            else:
                call.finish(emulation.compute(call, args, kwargs))
            if emulation.lacks_a_copy(call):
                call.finish(emulation.copy_of_result(call))
        except Exception as error:
            running.call = None
            if call.api.op and is_card(call.device) and not modes.is_torch_control_flow(error):
                with modes.without_function_modes():
                    self._emulation.run.blame.charge(error, self._recorder.note_failure(call, error))
            raise
        finally:
            running.mix = outer_mix
            running.call = None

    def _autocast(self, tensor: torch.Tensor, dtype: torch.dtype) -> Any:
        """A host tensor among a card's is cast too, so that the run can go on after that mistake."""
        return self._trace_call(TracedCall(torch.Tensor.to, _AUTOCAST, (tensor, dtype), {}), None)
