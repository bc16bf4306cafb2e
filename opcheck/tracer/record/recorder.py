"""Records each torch function that a program calls, under the name that people use for it."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch

from opcheck.torch_tools import modes, storages
from opcheck.torch_tools.tensors import tensors_in
from opcheck.tracer.emulate import autocast, conversions, gaps
from opcheck.tracer.emulate.machine import HOST, Machine, type_of
from opcheck.tracer.emulate.npu import fused
from opcheck.tracer.memory import PARAMETERS
from opcheck.tracer.record import shortcut
from opcheck.tracer.record.books import Bookkeeper, Observed, Watch
from opcheck.tracer.record.kernels import KernelRecorder, Running
from opcheck.tracer.record.naming import Api, api_of, row_of
from opcheck.tracer.record.repeats import RepeatKeys, Repeats
from opcheck.tracer.tags import Tag

_TO = Api("to", "Tensor.to", "to", False)
_COPY_ONLY_IF_NEEDED = ("as_tensor", "asarray")
_ATTENTION = ("scaled_dot_product_attention", "multi_head_attention_forward")


class Recorder:
    def __init__(self, machine: Machine, books: Bookkeeper) -> None:
        self._machine, self._books, self._running = machine, books, Running()
        self._kernels = KernelRecorder(machine, books, self._running, self.function_mode)
        self._repeats = Repeats(machine)
        self._shortcut = shortcut.handler(machine, books, self._running, self._repeats, self._on_function)

    def function_mode(self) -> Any:
        """Return a context in which functions are recorded. It does nothing if they already are."""
        if modes.has_function_mode():
            return contextlib.nullcontext()
        if self._running.watch is None:
            return modes.function_mode(self._shortcut)

        def without_shortcut(_: Any, function: Any, __: Any, args: Any = (), kwargs: Any = None) -> Any:
            return self._on_function(function, args, kwargs, None)

        return modes.function_mode(without_shortcut)  # the shortcut would hide kernels from the watch

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        """Return a context in which this thread's calls are recorded."""
        with self._kernels.mode(), self.function_mode():
            yield

    def _on_function(self, function: Any, args: tuple[Any, ...], kwargs: Any, keys: RepeatKeys | None) -> Any:
        """Record a call in full, and return its result. With `keys`, its repeats may take the shortcut."""
        api, kwargs = api_of(function), kwargs or {}
        # By name alone, `torch.autograd.grad` would pass for a tensor's `grad`.
        if api.name in conversions.QUERIES and len(args) == 1 and not kwargs and isinstance(args[0], torch.Tensor):
            return conversions.answer(self._machine, api.name, args[0], function(*args))
        if api.is_metadata or self._running.watch is not None or modes.is_working_out_shapes():
            return function(*args, **kwargs)
        if function is torch.device:
            return self._device(args, kwargs)
        if api.name == "_parse_to":
            return self._parse_to(function, args, kwargs)
        if api.name in conversions.CONVERSIONS and args and isinstance(args[0], torch.Tensor):
            return self._convert(function, api.name, args, kwargs, keys)
        return self._call(function, api, args, kwargs, keys)

    def _device(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> torch.device:
        """Return the device as it was named. Naming a device does not use it, so nothing is translated."""
        machine, name = self._machine, args[0] if args else kwargs.get("type", kwargs.get("device"))
        if type(name) is int:
            return machine.card(name)
        if isinstance(name, str):
            machine.name(name)
        return torch.device(*args, **kwargs)

    def _parse_to(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Return the device and dtype that `Module.to` was asked for."""
        for value in (value for value in (*args, *kwargs.values()) if isinstance(value, str)):
            self._machine.name(value)
        if args and type(args[0]) is int:
            args = (self._machine.card(args[0]), *args[1:])
        parsed = function(*args, **kwargs)
        return (self._machine.where(args[0]), *parsed[1:]) if tensors_in(args[:1]) else parsed

    def _call(
        self, function: Any, api: Api, args: tuple[Any, ...], kwargs: dict[str, Any], keys: RepeatKeys | None
    ) -> Any:
        machine = self._machine
        asked = kwargs.get("device")
        if asked is None and (asked := modes.default_device_for(function)) is not None:
            keys = None  # the next call may have another default
        destination = None if asked is None else machine.parse(asked)
        inputs = tensors_in((args, kwargs) if kwargs else args)
        places = [machine.where(tensor) for tensor in inputs]
        device = destination or next((place for place in places if place != HOST), HOST)
        if machine.emulates(device) and autocast.is_on(machine):
            args, kwargs = autocast.cast_arguments(machine, api.name, (args, kwargs), self._autocast)
            inputs = tensors_in((args, kwargs))
        given = {**kwargs, "device": machine.home(destination)} if destination else kwargs
        if machine.is_emulated and machine.lives_on_host and given.get("pin_memory"):
            given = {**given, "pin_memory": False}
        if not api.op:  # its kernels are recorded one by one
            result = function(*args, **given)
            self._books.mark(inputs, tensors_in(result), device)
            return result
        watch, row = Watch(device), row_of(api, args, kwargs)
        try:
            result = self._compute(function, api, args, given, inputs, watch)
        except Exception as error:
            if device != HOST:
                watch.add(row, next((tensor.dtype for tensor in inputs), torch.float32))
                self._books.record(Observed(api, row, args, kwargs, inputs, None, watch), by_kernel=True)
                machine.ledger.say("call raised", (row, type(error).__name__, *machine.places.here()[0]))
            raise
        if destination and isinstance(result, torch.Tensor) and kwargs.get("out") is None:
            # An emulated card is the host, so torch may see no need for the copy that a real one takes.
            elsewhere = (tensor for tensor, place in zip(inputs, places, strict=True) if place != destination)
            stayed = any(storages.share_memory(result, tensor) for tensor in elsewhere)
            if stayed and api.name in _COPY_ONLY_IF_NEEDED:
                return self._convert(torch.Tensor.to, "to", (result, destination), {}, None)
            if stayed or (machine.emulates(destination) and _may_wrap_an_array(api, args)):
                result, keys = self._watched(result.clone, Watch(device)), None
        tally = self._books.record(Observed(api, row, args, kwargs, inputs, result, watch))
        if watch.made and api.name not in _ATTENTION:  # a card's fused attention does not keep the scores
            self._hold_for_backward(watch)
        if keys and not watch.was_helped:
            self._repeats.learn(keys, tally, watch, inputs, result, destination)
        return result

    def _compute(
        self, function: Any, api: Api, args: Any, kwargs: dict[str, Any], inputs: list[torch.Tensor], watch: Watch
    ) -> Any:
        """Run a call as the device would, fill in its watch, and return its result."""
        run = functools.partial(function, *args, **kwargs)
        if not self._machine.emulates(watch.device):
            return self._watched(run, watch)
        if api.op.startswith("npu::"):
            try:
                result = self._watched(run, watch)
            except RuntimeError as error:
                result = fused.after_bad_arguments(self._machine, api.name, error, inputs)
            watch.any, watch.was_helped, watch.made = True, True, []
            watch.computing = [(api.op, tensor.dtype) for tensor in (*inputs, *tensors_in(result))[:1]]
            return result
        try:
            return self._watched(run, watch)
        except RuntimeError as error:
            watch.was_helped = True
            if api.name in _ATTENTION:
                with modes.plain_attention_allowed():
                    return self._watched(run, watch)
            if not (lacking := gaps.lacking_dtype(api.name, error, inputs)):
                raise
        result = self._watched(functools.partial(gaps.in_float32, function, api.name, args, kwargs, lacking), watch)
        watch.computing = [(name, lacking) for name, _ in watch.computing if name != "_to_copy"]
        return result

    def _hold_for_backward(self, watch: Watch) -> None:
        """Count the memory of what a call made on its way and kept for its gradient."""
        tags = self._machine.tags
        for storage in (storage for made in watch.made if (storage := storages.live_storage(made.cdata)) is not None):
            if tags.of_storage(storage).device is None:
                tags.put_storage(storage, Tag(watch.device))

    def _autocast(self, tensor: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
        return self._convert(torch.Tensor.to, "autocast", (tensor, dtype), {}, None)

    def _convert(
        self, function: Any, name: str, args: Any, kwargs: dict[str, Any], keys: RepeatKeys | None
    ) -> torch.Tensor:
        machine, source = self._machine, args[0]
        wanted, start = conversions.conversion(machine, name, args, kwargs), machine.where(source)
        destination = wanted.device or start
        moved = type_of(destination) != type_of(start)
        run = functools.partial(function, *args, **kwargs)
        if wanted.device:
            options = {**wanted.options, "copy": True} if destination != start else wanted.options
            run = functools.partial(source.to, machine.home(destination), wanted.dtype or source.dtype, **options)
        watch = Watch(start if destination == HOST else destination)
        result, tally = self._watched(run, watch), None
        if result is not source and isinstance(result, torch.Tensor):
            row = conversions.conversion_row(source, result, moved, wanted.device is not None)
            call: tuple[Any, ...] = (source, result.dtype) if row != "to" else (source, destination, result.dtype)
            call = (source, "cpu") if moved and destination == HOST else call
            # Of a move, only the end that is on the device counts.
            touched = [] if moved and start == HOST else [source]
            named = {key: value for key, value in wanted.options.items() if key == "memory_format"}
            tally = self._books.record(Observed(_TO, row, call, named, [source], result, watch, destination, touched))
            if isinstance(source, torch.nn.Parameter) and not torch.is_grad_enabled() and name != "autocast":
                machine.tags.memory.change(storages.storage_address(result), role=PARAMETERS)
        needs_no_run = bool(wanted.device) and result is source and not wanted.options
        stays = not wanted.device or (name == "to" and kwargs.get("device") == start == destination)
        if keys and not watch.was_helped and (needs_no_run or stays):
            self._repeats.learn(keys, tally, watch, [source], result, wanted.device, needs_no_run)
        return result  # type: ignore[no-any-return]

    def _watched(self, run: Callable[[], Any], watch: Watch) -> Any:
        self._running.watch = watch
        try:
            return run()
        finally:
            self._running.watch = None


def _may_wrap_an_array(api: Api, args: tuple[Any, ...]) -> bool:
    return api.name in _COPY_ONLY_IF_NEEDED and any(hasattr(value, "__array_interface__") for value in args)
