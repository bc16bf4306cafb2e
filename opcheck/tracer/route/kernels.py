"""Traces each ATen kernel. It belongs to the operator that is running, or to a gradient, or it is a call itself."""

import functools
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from opcheck.core.kernels import without_overload
from opcheck.core.names import bundled_catalogue, stands_in_for
from opcheck.torch_tools import internals, modes, storages
from opcheck.torch_tools.tensors import kernel_dtype, map_leaves, tensors_in
from opcheck.tracer.call import HOST, TracedCall, is_card, type_of
from opcheck.tracer.card import placement
from opcheck.tracer.card.emulation import Emulation
from opcheck.tracer.card.mixing import Mix
from opcheck.tracer.handover import hand_over, leaving_the_tracer
from opcheck.tracer.naming import api_of_kernel, is_vendor_op
from opcheck.tracer.record.labels import Label, label_of
from opcheck.tracer.record.recorder import Recorder
from opcheck.tracer.route.running import Running

# A backend replaces these, so what the CPU runs inside them says nothing.
_EVERY_BACKEND_HAS = re.compile(r"conv|copy|backward")
_BOOKKEEPING = ("is_pinned", "profiler::", "prim::", "_c10d_functional::wait", "_c10d_functional::_wrap")
_EXPLICIT = "CompositeExplicitAutograd"
_IMPLICIT = "CompositeImplicitAutograd"
_INDEXING = ("index.", "index_put_", "_index_put_impl_")
_CONTROL_FLOW = tuple(
    f"higher_order::{name}" for name in ("cond", "while_loop", "map_impl", "scan", "associative_scan")
)


class _KernelFacts(NamedTuple):
    name: str
    is_view: bool
    composite: str  # the dispatch key under which torch builds it from other kernels, if those are what counts
    is_extension: bool
    has_special_kernels: bool  # sparse, nested or quantized tensors run those, in place of the composite


class KernelRoute:
    def __init__(self, emulation: Emulation, recorder: Recorder, running: Running, function_mode: Callable[[], Any]):
        self._emulation = emulation
        self._cards = emulation.cards
        self._recorder = recorder
        self._running = running
        self._function_mode = function_mode

    def mode(self) -> Any:
        """Return the context in which kernels take this route."""
        return internals.kernel_mode(self._on_kernel, unwraps=True)

    def _on_kernel(self, kernel: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        try:
            return self._route(kernel, args, kwargs)
        except Exception as error:
            if self._running.call is None:  # otherwise its operator may still be made in another way
                leaving_the_tracer(error)
            raise

    def _route(self, kernel: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        name, is_view, composite, is_extension, has_special_kernels = _facts_of(kernel)
        call = self._running.call
        if name.startswith(_BOOKKEEPING) or modes.is_working_out_shapes():
            return hand_over(kernel, *args, **self._emulation.options_for_real_device(kwargs))
        if name in _CONTROL_FLOW:
            with modes.without_function_modes():
                return hand_over(kernel, *map_leaves(self._traced, args), **kwargs)
        runs_a_special_kernel = has_special_kernels and not all(map(internals.is_plain, tensors_in(args)))
        if composite and self._cards.real is None and not runs_a_special_kernel:
            if composite == _IMPLICIT:  # as it arrives in inference mode
                with self.mode():
                    return hand_over(internals.call_composite, kernel, composite, args, kwargs)
            if call or modes.running_node():
                with modes.without_function_modes(), self.mode():
                    result = hand_over(internals.call_composite, kernel, composite, args, kwargs)
                    if call:
                        call.add_kernel(name, kernel_dtype(name, args, result))
                return result
        if call is None or is_extension:
            return self._trace_lone_kernel(kernel, args, kwargs)
        with modes.without_function_modes():
            result = self._launch(kernel, name, args, kwargs, call)
            call.add_kernel(name, None if is_view else kernel_dtype(name, args, result))
            if not is_view and call.device != HOST and call.is_in_autograd:
                call.made += storages.new_storages(tensors_in(result), tensors_in(args))
        return result

    def _launch(self, kernel: Any, name: str, args: Any, kwargs: dict[str, Any], call: TracedCall) -> Any:
        if (mix := self._running.mix) is None:
            return self._emulation.launch(kernel, name, args, kwargs, call)
        return mix.run(functools.partial(self._emulation.launch, kernel, name, call=call), kernel, name, args, kwargs)

    def _trace_lone_kernel(self, kernel: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Return the result of a kernel that no known function is running."""
        name, _, _, is_extension, _ = _facts_of(kernel)
        with modes.without_function_modes():
            self._recorder.labeller.catch_up()
            if name.startswith("c10d::"):
                return self._collective(kernel, name, args, kwargs)
            call = TracedCall(kernel, api_of_kernel(kernel), args, kwargs)
            label = None if is_extension else label_of(modes.running_node())
            self._locate(call, label)
            is_unchecked = (
                name.startswith(_INDEXING) and modes.HIDES_INDEXING and not (label or self._running.script_card)
            )
            if is_unchecked and self._running.mix is None and (mix := self._emulation.check(call)):
                return self._trace_with_mix(mix, kernel, args, kwargs)
        backends = internals.backends_of(kernel) if is_extension else ()
        if is_extension and (key := self._inner_kernel(kernel, call.device, backends)):
            return self._trace_inside(kernel, key, args, kwargs)
        lacks_cpu = bool(backends) and "CPU" not in backends and self._cards.lives_on_host
        if lacks_cpu and internals.is_written_in_python(kernel, backends[0]):
            call.finish(self._trace_inside(kernel, backends[0], args, kwargs))
        else:
            with modes.without_function_modes():
                launch: Any = self._emulation.launch_by_shape if lacks_cpu else self._launch
                call.finish(launch(kernel, name, args, kwargs, call))
        with modes.without_function_modes():
            self._place_and_note(call, label, backends)
        return call.result

    def _trace_with_mix(self, mix: Mix, kernel: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        self._running.mix = mix
        try:
            return self._trace_lone_kernel(kernel, args, kwargs)
        finally:
            self._running.mix = None

    def _place_and_note(self, call: TracedCall, label: Label | None, backends: tuple[str, ...]) -> None:
        name, is_view, *_ = _facts_of(call.function)
        call.add_kernel(name, None if is_view else kernel_dtype(name, call.args, call.result))
        placement.place_results(self._cards, call, self._running.mix)
        if label:
            self._recorder.note_gradient(label, call)
        else:
            label = Label(self._recorder.note(call, backends, is_a_kernel=True), call.device)
        self._recorder.labeller.label_later(call.outputs, label, call.inputs)

    def _locate(self, call: TracedCall, label: Label | None) -> None:
        """Say where a kernel runs. It names the device where tensors really live, and not the one that they seem on."""
        self._emulation.locate(call)
        asked = call.kwargs.get("device")
        running = self._running
        if label:
            call.device = label.device
        elif running.call:
            call.device = running.call.device
        elif asked is not None and type_of(asked) != "cpu":
            call.device = self._cards.card(asked.index) if type_of(asked) in self._cards.known else asked
        elif asked is not None and not is_card(call.device):
            call.device = running.script_card or HOST

    def _collective(self, kernel: Any, name: str, args: Any, kwargs: dict[str, Any]) -> Any:
        collectives = self._emulation.collectives
        if (call := collectives.describe(kernel, name, args)) is None:
            return hand_over(kernel, *args, **kwargs)
        self._locate(call, None)
        self._recorder.note(call, is_a_kernel=True)
        if self._emulation.capture.is_on:
            self._emulation.capture.keep_a_gap(call.api.op)
        return collectives.run(call, name, args, kwargs)

    def _inner_kernel(self, kernel: Any, device: torch.device, backends: tuple[str, ...]) -> str:
        """Return the dispatch key of an extension's kernel that is made of torch calls, and that the device runs."""
        traits = self._cards.traits
        if device != HOST and traits.dispatch_key in backends:
            if internals.is_written_in_python(kernel, traits.dispatch_key):
                return traits.dispatch_key
            return ""
        if device != HOST and internals.kernel_name(kernel) in traits.registers_kernels:
            return "CPU"
        if device == HOST and "CPU" in backends:
            return ""
        return next((key for key in (_EXPLICIT, _IMPLICIT) if key in backends), "")

    def _trace_inside(self, kernel: Any, key: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return self._traced(internals.call_for_backend)(kernel, key, args, kwargs)

    def _traced(self, function: Any) -> Any:
        """Return a function as one whose calls are traced, although it runs inside a kernel."""

        def traced(*args: Any) -> Any:
            with self.mode(), modes.with_function_modes(), self._function_mode():
                return hand_over(function, *args)

        return traced if callable(function) else function


@functools.cache
def _facts_of(kernel: Any) -> _KernelFacts:
    name = internals.kernel_name(kernel)
    is_view = internals.is_view(kernel) or name == "_unsafe_view"
    is_extension = "::" in name and not (is_vendor_op(name) or name.startswith("higher_order::"))
    if internals.is_only_composite(name):
        composite = _IMPLICIT
    elif _is_opaque(kernel, name):
        composite = _EXPLICIT
    else:
        composite = ""
    return _KernelFacts(name, is_view, composite, is_extension, bool(composite) and internals.has_special_kernels(name))


def _is_opaque(kernel: Any, name: str) -> bool:
    """Return whether torch builds this kernel from others, while no source can speak for it. Its parts are recorded."""
    base = without_overload(name)
    if bundled_catalogue().canonical(f"aten::{base}") or stands_in_for(base) or internals.is_view(kernel):
        return False
    return internals.is_only_composite(name, _EXPLICIT) and not _EVERY_BACKEND_HAS.search(base)
