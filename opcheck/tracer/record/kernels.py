"""Records each ATen kernel that runs: for the call that is being watched, for a gradient, or on its own."""

import functools
import re
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from opcheck.core.kernels import without_overload
from opcheck.core.names import bundled_catalogue, stands_in_for
from opcheck.torch_tools import internals, modes, storages
from opcheck.torch_tools.tensors import dtype_name, kernel_dtype, tensors_in
from opcheck.tracer.emulate import gaps, no_weights
from opcheck.tracer.emulate.machine import HOST, Machine, type_of
from opcheck.tracer.emulate.shapes import by_shape
from opcheck.tracer.record import collectives
from opcheck.tracer.record.books import Bookkeeper, Observed, Watch, device_of_gradient
from opcheck.tracer.record.naming import api_of_kernel, row_of

# A backend replaces these, so what the CPU runs inside them says nothing.
_EVERY_BACKEND_HAS = re.compile(r"conv|copy|backward")
_BOOKKEEPING = ("is_pinned", "profiler::", "prim::", "_c10d_functional::wait", "_c10d_functional::_wrap")
_COMPOSITES = ("CompositeExplicitAutograd", "CompositeImplicitAutograd")


class Running(threading.local):
    def __init__(self) -> None:
        self.watch: Watch | None = None  # that of the call that is running on this thread
        self.unwatched = modes.reusable_without_kernel_modes()


class _Facts(NamedTuple):
    name: str
    is_view: bool
    composite: str  # the dispatch key under which torch builds it from other kernels, if those are what counts
    is_extension: bool
    has_special_kernels: bool  # sparse, nested or quantized tensors run those, in place of the composite


class KernelRecorder:
    def __init__(self, machine: Machine, books: Bookkeeper, running: Running, function_mode: Callable[[], Any]):
        self._machine, self._books, self._running, self._function_mode = machine, books, running, function_mode

    def mode(self) -> Any:
        """Return the context in which kernels are recorded."""
        return internals.kernel_mode(self._on_kernel, unwraps=True)

    def _on_kernel(self, kernel: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        name, is_view, composite, is_extension, has_special_kernels = _facts(kernel)
        watch, machine = self._running.watch, self._machine
        if name.startswith(_BOOKKEEPING) or modes.is_working_out_shapes():
            return kernel(*args, **self._at_home(kwargs))
        runs_a_special_kernel = has_special_kernels and not all(map(internals.is_plain, tensors_in(args)))
        if composite and machine.real is None and not runs_a_special_kernel:
            if composite == "CompositeImplicitAutograd":  # as it arrives in inference mode
                with self.mode():
                    return internals.call_composite(kernel, composite, args, kwargs)
            if watch or modes.running_node():
                with modes.without_function_modes(), self.mode():
                    result = internals.call_composite(kernel, composite, args, kwargs)
                if watch:
                    watch.add(name, kernel_dtype(name, args, result))
                return result
        if watch is not None and not is_extension:
            result = self._launch(kernel, name, args, kwargs, watch)
            watch.add(name, None if is_view else kernel_dtype(name, args, result))
            if not is_view and watch.device != HOST and torch.is_grad_enabled():
                watch.made += storages.new_storages(tensors_in(result), tensors_in(args))
            return result
        own = Watch(watch.device if watch else self._device_of(args, kwargs))
        if name.startswith("c10d::"):
            with modes.without_function_modes():
                return collectives.run(machine, self._books, kernel, name, args, kwargs, own)
        if is_extension and (key := self._inner_kernel(kernel, own.device)):
            return self._follow(kernel, key, args, kwargs)
        return self._on_its_own(kernel, args, kwargs, own)

    def _device_of(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> torch.device:
        """Return where a kernel runs, when no call around it tells."""
        with modes.without_function_modes():
            asked = kwargs.get("device")
            if asked is not None and type_of(asked) != "cpu":
                return self._machine.card(asked.index) if type_of(asked) in self._machine.profiles else asked
            places = (self._machine.where(tensor) for tensor in tensors_in((args, kwargs)))
            found = next((place for place in places if place != HOST), None)
        # TorchScript sees where a tensor really lives, and asks for that device.
        in_script = self._machine.script_device.get() if asked is not None else None
        return found or device_of_gradient(modes.running_node()) or in_script or HOST

    def _at_home(self, kwargs: dict[str, Any]) -> dict[str, Any]:
        """Return a kernel's options with an emulated device replaced by the one that really holds the tensors."""
        machine, asked = self._machine, kwargs.get("device")
        if asked is None or not machine.emulates(asked) or type_of(asked) == machine.real:
            return kwargs
        return {**kwargs, "device": machine.home(machine.card(asked.index))}

    def _launch(self, kernel: Any, name: str, args: tuple[Any, ...], kwargs: dict[str, Any], watch: Watch) -> Any:
        machine, kwargs = self._machine, self._at_home(kwargs)
        if machine.job.no_weights and (result := no_weights.run(kernel, name, args, kwargs)) is not no_weights.SMALL:
            return result
        if not (machine.lives_on_host and machine.emulates(watch.device)):
            return kernel(*args, **kwargs)
        result, how = gaps.run_on_the_cpu(kernel, name, args, kwargs)
        watch.was_helped = watch.was_helped or bool(how)
        if how == "by shape":
            self._note_made_up(name)
        return result

    def _note_made_up(self, name: str) -> None:
        where = "{}:{}".format(*self._machine.places.here()[0])
        self._machine.make_up(f"the CPU cannot run {name} at {where}, so its result had made-up values")

    def _inner_kernel(self, kernel: Any, device: torch.device) -> str:
        """Return the dispatch key of an extension's kernel that is made of torch calls, and that the device runs."""
        backends, own = internals.backends_of(kernel), self._machine.profile.dispatch_key
        if device != HOST and own in backends:
            return own if internals.is_written_in_python(kernel, own) else ""
        if device != HOST and internals.kernel_name(kernel) in self._machine.profile.registers_kernels:
            return "CPU"
        return "" if device == HOST and "CPU" in backends else next((key for key in _COMPOSITES if key in backends), "")

    def _follow(self, kernel: Any, key: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        with self.mode(), modes.with_function_modes(), self._function_mode():
            return internals.call_for_backend(kernel, key, args, kwargs)

    def _on_its_own(self, kernel: Any, args: tuple[Any, ...], kwargs: dict[str, Any], watch: Watch) -> Any:
        """Run and record a kernel that no known function is running, and return its result."""
        name, is_view, _, is_extension, _ = _facts(kernel)
        backends = internals.backends_of(kernel) if is_extension else ()
        lacks_cpu = bool(backends) and "CPU" not in backends and self._machine.lives_on_host
        if lacks_cpu and internals.is_written_in_python(kernel, backends[0]):
            result = self._follow(kernel, backends[0], args, kwargs)
        elif lacks_cpu:
            with modes.without_function_modes():
                self._note_made_up(name)
                result = by_shape(kernel, args, kwargs)
        else:
            with modes.without_function_modes():
                result = self._launch(kernel, name, args, kwargs, watch)
        with modes.without_function_modes():
            watch.add(name, None if is_view else kernel_dtype(name, args, result))
            inputs = tensors_in((args, kwargs))
            node = None if is_extension else modes.running_node()
            if self._books.record_gradient(node, watch, inputs, tensors_in(result)):
                return result
            api = api_of_kernel(kernel)
            row = row_of(api, args, kwargs)
            if api.op == "to" and inputs and kwargs.get("dtype") not in (None, inputs[0].dtype):
                row = f"to.{dtype_name(kwargs['dtype'])}"
            self._books.record(Observed(api, row, args, kwargs, inputs, result, watch, backends=backends), True)
        return result


@functools.cache
def _facts(kernel: Any) -> _Facts:
    name = internals.kernel_name(kernel)
    is_view = internals.is_view(kernel) or name == "_unsafe_view"
    is_extension = "::" in name and not name.startswith(("npu::", "higher_order::"))
    implicit, explicit = reversed(_COMPOSITES)
    composite = implicit if internals.is_only_composite(name) else explicit if _is_opaque(kernel, name) else ""
    return _Facts(name, is_view, composite, is_extension, bool(composite) and internals.has_special_kernels(name))


def _is_opaque(kernel: Any, name: str) -> bool:
    """Return whether torch builds this kernel from others, while no source can speak for it. Its parts are recorded."""
    base = without_overload(name)
    if bundled_catalogue().canonical(f"aten::{base}") or stands_in_for(base) or internals.is_view(kernel):
        return False
    return internals.is_only_composite(name, "CompositeExplicitAutograd") and not _EVERY_BACKEND_HAS.search(base)
