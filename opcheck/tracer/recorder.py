"""Records calls. The function mode gives the names that people use, and the kernel mode what really ran."""

import functools
import re
import threading
from collections.abc import Callable
from typing import Any

import torch

from opcheck.core.kernels import without_overload
from opcheck.core.names import bundled_catalogue, stands_in_for
from opcheck.tracer import autocast, gaps
from opcheck.tracer.calls import Bookkeeper, Kernels, Observed
from opcheck.tracer.devices import CONVERSIONS, HOST, QUERIES, Devices, conversion_row, type_of
from opcheck.tracer.naming import Api, api_of, api_of_kernel, row_of
from opcheck.worker import internals
from opcheck.worker.tensors import dtype_name, kernel_dtype, tensors_in

# A backend replaces these, so what the CPU runs inside them says nothing.
_EVERY_BACKEND_HAS = re.compile(r"conv|copy|backward")
_TO = Api("to", "Tensor.to", "to", False)


class _ThreadState(threading.local):
    kernels: Kernels | None = None  # those of the call that is running
    is_played = False  # whether that call is on a played device


class Recorder:
    def __init__(self, books: Bookkeeper, devices: Devices) -> None:
        self._books, self._devices = books, devices
        self._thread = _ThreadState()

    def function_mode(self) -> Any:
        return internals.function_mode(self._on_function)

    def kernel_mode(self) -> Any:
        return internals.kernel_mode(self._on_kernel)

    def _on_function(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        api = api_of(function)
        if function is torch.device:
            return self._devices.parse(args[0]) if args and type(args[0]) is int else self._device(args, kwargs)
        # By name alone, `torch.autograd.grad` would pass for a tensor's `grad`.
        if api.name in QUERIES and len(args) == 1 and not kwargs and isinstance(args[0], torch.Tensor):
            return self._devices.answer(api.name, args[0], function(*args, **kwargs))
        if api.is_metadata or self._thread.kernels is not None:
            return function(*args, **kwargs)
        if api.name in CONVERSIONS and args and isinstance(args[0], torch.Tensor):
            return self._convert(function, api.name, args, kwargs)
        if api.name == "_parse_to":  # Module.to asks this first
            for value in (value for value in (*args, *kwargs.values()) if isinstance(value, str)):
                self._devices.parse(value)
            parsed = function(*args, **kwargs)
            return (self._devices.where(args[0]), *parsed[1:]) if tensors_in(args[:1]) else parsed
        return self._call(function, api, args, kwargs)

    def _device(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> torch.device:
        if str(args[0] if args else kwargs.get("type", "")).startswith("npu"):
            self._devices.name_npu()
        return torch.device(*args, **kwargs)

    def _call(self, function: Any, api: Api, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        asked = kwargs.get("device")
        if asked is None:
            asked = internals.default_device_for(function)
        destination = None if asked is None else self._devices.parse(asked)
        inputs = tensors_in((args, kwargs) if kwargs else args)
        places = [self._devices.where(tensor) for tensor in inputs]
        device = destination or next((place for place in places if place != HOST), HOST)
        given = kwargs
        if self._devices.is_played(device):
            given = {**kwargs, "device": "cpu"} if destination else kwargs
            if api.name in autocast.POLICED and autocast.is_on():
                args, kwargs = autocast.cast_arguments(api.name, (args, kwargs), self._autocast)
                inputs, given = tensors_in((args, kwargs)), kwargs
        if self._devices.real is None and given.get("pin_memory"):
            given = {**given, "pin_memory": False}
        if not api.op:  # its kernels are recorded one by one
            result = function(*args, **given)
            self._books.mark(inputs, tensors_in(result), device)
            return result
        self._thread.is_played = self._devices.is_played(device)
        try:
            result, kernels = self._watched(functools.partial(function, *args, **given))
        except RuntimeError as error:
            if not self._devices.is_played(device) or not (lacking := gaps.lacking_dtype(api.name, error, inputs)):
                raise
            result, kernels = self._watched(
                functools.partial(gaps.in_float32, function, api.name, args, given, lacking)
            )
            kernels.computing = [(name, lacking) for name, _ in kernels.computing if name != "_to_copy"]
        if destination and inputs and result is inputs[0] and places[0] != destination:  # as_tensor, in name only
            result = result.clone()
        self._books.record(Observed(api, row_of(api, args, kwargs), args, kwargs, inputs, result, kernels, device))
        return result

    def _autocast(self, tensor: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
        return self._convert(torch.Tensor.to, "to", (tensor, dtype), {})

    def _convert(self, function: Any, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> torch.Tensor:
        source: torch.Tensor = args[0]
        wanted, origin = self._devices.conversion(name, args, kwargs), self._devices.where(source)
        destination = wanted.device or origin
        moved = type_of(destination) != type_of(origin)
        run = functools.partial(function, *args, **kwargs)
        if self._devices.is_played(origin) or self._devices.is_played(destination):
            options = {**wanted.options, "copy": True} if destination != origin else wanted.options
            real = HOST if self._devices.is_played(destination) else destination
            run = functools.partial(source.to, real, wanted.dtype or source.dtype, **options)
        result, kernels = self._watched(run)
        if result is not source and isinstance(result, torch.Tensor):
            row = conversion_row(source, result, moved, wanted.device is not None)
            call: tuple[Any, ...] = (source, result.dtype) if row != "to" else (source, destination, result.dtype)
            call = (source, "cpu") if moved and destination == HOST else call
            # Of a move, only the end that is on the device counts.
            touched = [] if moved and origin == HOST else [source]
            device = origin if destination == HOST else destination
            named = {key: value for key, value in wanted.options.items() if key == "memory_format"}
            self._books.record(Observed(_TO, row, call, named, [source], result, kernels, device, destination, touched))
        return result  # type: ignore[no-any-return]

    def _watched(self, run: Callable[[], Any]) -> tuple[Any, Kernels]:
        self._thread.kernels = kernels = Kernels()
        try:
            return run(), kernels
        finally:
            self._thread.kernels = None

    def _on_kernel(self, kernel: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        name, is_view, is_composite = _facts(kernel)
        if is_composite and self._devices.real is None:  # as it arrives in inference mode
            with self.kernel_mode():
                return internals.call_composite(kernel, "CompositeImplicitAutograd", args, kwargs)
        running = self._thread.kernels
        if _is_opaque_composite(kernel) and self._devices.real is None and (running or internals.running_node()):
            with internals.without_function_modes(), self.kernel_mode():
                result = internals.call_composite(kernel, "CompositeExplicitAutograd", args, kwargs)
            if running:
                running.add(name, kernel_dtype(name, args, result))
            return result
        if running is not None:
            result = self._launch(kernel, name, args, kwargs)
            running.add(name, None if is_view else kernel_dtype(name, args, result))
            return result
        with internals.without_function_modes():
            result = self._launch(kernel, name, args, kwargs)
            self._outside_any_call(kernel, args, kwargs, result)
        return result

    def _launch(self, kernel: Any, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if name in gaps.WITH_OUT_DTYPE and args[0].is_cpu and self._devices.real is None:
            return gaps.product_with_out_dtype(name, args, kwargs)
        if gaps.is_slow_in_half(name, args):
            places = (self._devices.where(tensor) for tensor in tensors_in(args))
            if self._thread.is_played if self._thread.kernels else any(map(self._devices.is_played, places)):
                return gaps.product_in_float32(kernel, name, args, kwargs)
        return kernel(*args, **kwargs)

    def _outside_any_call(self, kernel: Any, args: tuple[Any, ...], kwargs: dict[str, Any], result: Any) -> None:
        """A gradient, TorchScript, an extension, or a function that the catalogue does not know."""
        name, is_view, _ = _facts(kernel)
        kernels = Kernels()
        kernels.add(name, None if is_view else kernel_dtype(name, args, result))
        inputs = tensors_in((args, kwargs))
        if self._books.record_gradient(internals.running_node(), kernels, inputs, tensors_in(result)):
            return
        places = (self._devices.where(tensor) for tensor in (*inputs, *tensors_in(result)))
        device = next((place for place in places if place != HOST), HOST)
        api = api_of_kernel(kernel)
        row = row_of(api, args, kwargs)
        if api.op == "to" and inputs and kwargs.get("dtype") not in (None, inputs[0].dtype):
            row = f"to.{dtype_name(kwargs['dtype'])}"
        self._books.record(Observed(api, row, args, kwargs, inputs, result, kernels, device), by_kernel=True)


@functools.cache
def _facts(kernel: Any) -> tuple[str, bool, bool]:
    name = internals.kernel_name(kernel)
    is_view = internals.is_view(kernel) or name == "_unsafe_view"
    return name, is_view, internals.is_only_composite(name)


@functools.cache
def _is_opaque_composite(kernel: Any) -> bool:
    """Return whether torch builds this kernel from others, while no source can speak for it. Its parts are recorded."""
    name = internals.kernel_name(kernel)
    base = without_overload(name)
    if bundled_catalogue().canonical(f"aten::{base}") or stands_in_for(base) or internals.is_view(kernel):
        return False
    return internals.is_only_composite(name, "CompositeExplicitAutograd") and not _EVERY_BACKEND_HAS.search(base)
