"""Turns what the recorder saw into the ledger's entries: dtypes, their origins, and each gradient's forward line."""

import functools
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from opcheck.tracer.devices import HOST, Devices, type_of
from opcheck.tracer.examples import example
from opcheck.tracer.ledger import Entry, Key, Ledger
from opcheck.tracer.naming import STORAGE_ONLY, Api, main_dtype
from opcheck.tracer.places import Line, Places, origin_at
from opcheck.tracer.tags import Tag, Tags
from opcheck.worker import internals
from opcheck.worker.tensors import dtype_name, is_inexact, tensors_in

_USUAL = (torch.float32, torch.int64, torch.bool)  # nobody asks where these came from
_WIDE = (torch.float64, torch.complex128)
_LABEL = "opcheck"
_name = functools.cache(dtype_name)


class Kernels:
    """The ATen overloads that one call ran. Views are only counted."""

    def __init__(self) -> None:
        self.any = False
        self.computing: list[tuple[str, torch.dtype]] = []

    def add(self, name: str, dtype: torch.dtype | None) -> None:
        self.any = True
        if dtype is not None:
            self.computing.append((name, dtype))

    def named(self) -> list[tuple[str, str]]:
        return [(name, _name(dtype)) for name, dtype in self.computing]


class Observed(NamedTuple):
    api: Api
    row: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    inputs: list[torch.Tensor]
    result: Any
    kernels: Kernels
    device: torch.device  # where it ran
    destination: torch.device | None = None  # where its result is, if that may be elsewhere
    touched: list[torch.Tensor] | None = None  # the inputs that count, if not all


class Bookkeeper:
    def __init__(self, ledger: Ledger, places: Places, tags: Tags, devices: Devices, tick: Callable[[bool], None]):
        """`tick(first_on_device)` is called after each call that is recorded."""
        self._ledger, self._places, self._tags, self._devices, self._tick = ledger, places, tags, devices, tick
        self._device_used = False
        self._thread = threading.local()

    def record(self, call: Observed, by_kernel: bool = False) -> None:
        outputs = tensors_in(call.result)
        destination = call.destination or call.device
        kind = type_of(call.device)
        on_device = kind not in ("cpu", "meta")
        if not call.kernels.any or kind == "meta" or (self._device_used and not on_device):
            self.mark(call.inputs, outputs, destination)
            return
        first_on_device = on_device and not self._device_used
        if first_on_device:
            self._device_used = True
            self._ledger.say("device", kind)
            if self._devices.is_played(call.device):
                self._ledger.say("emulated", kind)
        user, library = self._places.here()
        inputs = call.inputs if call.touched is None else call.touched
        if on_device:  # an index or a scalar on the host stays there
            inputs = [tensor for tensor in inputs if self._devices.where(tensor) != HOST]
        read = outputs if destination == call.device else []
        widened = self._is_widened(call, inputs)
        self.mark(call.inputs, outputs, destination, (user, library), widened or call.row == "to.float64")
        dtype = main_dtype(call.row, inputs, read)
        if dtype is None:
            return
        cast_to = self._autocast_dtype(call, dtype)
        dtype = cast_to or dtype
        others = {tensor.dtype for tensor in (*inputs, *read)} - {dtype}
        also = self._computed_in(call, inputs, read) & others if others and not cast_to else set()
        key = Key(
            call.row,
            _name(dtype),
            "forward" if internals.running_node() is None else "backward",
            False,
            user,
            library,
            not call.kernels.computing or _is_storage_only(call.row),
            tuple(sorted(map(_name, also))),
            tuple(sorted(map(_name, others - also))),
            widened,
            on_device,
        )
        entry = self._ledger.entry(key, {})
        if not entry.count:
            for tensor in (*inputs, *read):
                if tensor.dtype not in _USUAL and (origin := self._tags.of(tensor).origin):
                    entry.origins.setdefault(_name(tensor.dtype), origin)
        case = self._example(call, on_device, cast_to, by_kernel) if entry.wants_case and call.api.call else None
        self._ledger.add(entry, 1, call.kernels.named(), case)
        if torch.is_grad_enabled() and not by_kernel:
            _label_nodes(outputs if call.result is not None else call.inputs[:1], entry, call.device)
        self._tick(first_on_device)

    def mark(
        self,
        inputs: list[torch.Tensor],
        outputs: list[torch.Tensor],
        device: torch.device,
        lines: tuple[Line, Line | None] | None = None,
        widened: bool = False,
    ) -> None:
        """Tag a call's fresh results."""
        played = device if self._devices.is_played(device) else None
        for output in outputs:
            if not played and output.dtype in _USUAL:
                continue
            address = internals.storage_address(output)
            sharing = next((tensor for tensor in inputs if internals.storage_address(tensor) == address), None)
            old = self._tags.of(output)
            if sharing is not None and (output.dtype in _USUAL or (sharing.dtype == output.dtype and old.origin)):
                continue
            origin = None
            if output.dtype not in _USUAL:
                alike = (self._tags.of(tensor).origin for tensor in inputs if tensor.dtype == output.dtype)
                origin = next(filter(None, alike), None) or origin_at(*(lines or self._places.here()))
            place = old.device if sharing is not None else played
            self._tags.put(output, Tag(place, origin, (widened or old.widened) and output.dtype in _WIDE))

    def record_gradient(
        self, node: Any, kernels: Kernels, inputs: list[torch.Tensor], outputs: list[torch.Tensor]
    ) -> bool:
        """Whether the kernel belongs to the gradient of a call that was recorded."""
        label = None if node is None else node.metadata.get(_LABEL)
        if label is None:
            return False
        forward, device, counts = label
        key = forward.key._replace(phase="backward", gradient=True)
        self.mark(inputs, outputs, device, (key.user, key.library), key.widened or key.op == "to.float64")
        is_new_node = getattr(self._thread, "label", None) is not label
        self._thread.label = label
        self._ledger.add(
            self._ledger.entry(key, forward.origins, forward.cases), counts and is_new_node, kernels.named()
        )
        return True

    def _is_widened(self, call: Observed, inputs: list[torch.Tensor]) -> bool:
        wide = [tensor for tensor in inputs if tensor.dtype in _WIDE]
        asked_for = call.row != "to" and call.kwargs.get("dtype") in _WIDE
        return bool(wide) and not asked_for and all(self._tags.of(tensor).widened for tensor in wide)

    @staticmethod
    def _autocast_dtype(call: Observed, dtype: torch.dtype) -> torch.dtype | None:
        """Under a real autocast, the function is given one dtype and its kernel another."""
        if not dtype.is_floating_point or not internals.any_autocast():
            return None
        kernels = call.kernels.computing
        ran = [found for name, found in kernels if name not in ("_to_copy", "clone") and found.is_floating_point]
        return ran[0] if ran and dtype not in ran else None

    @staticmethod
    def _computed_in(call: Observed, inputs: list[torch.Tensor], outputs: list[torch.Tensor]) -> set[torch.dtype]:
        """What promotion or a `dtype=` makes it compute in, unlike an index or a complex result of `polar`."""
        if call.api.op == "to" or (call.api.name.startswith("new_") or call.api.name.endswith("_like")):
            return set()
        given = (*call.args, *call.kwargs.values())
        results = {tensor.dtype for tensor in outputs}
        found = {t.dtype for t in inputs if is_inexact(t.dtype) and (t.dim() or t.dtype in results)}
        if call.kernels.computing:
            found.update(value for value in given if isinstance(value, torch.dtype))
        return found | results if any(isinstance(value, complex) for value in given) else found

    def _example(
        self, call: Observed, on_device: bool, cast_to: torch.dtype | None, by_kernel: bool
    ) -> dict[str, Any] | None:
        kwargs = call.kwargs if call.inputs or not call.api.call else {**call.kwargs, "device": "$device"}
        if not call.inputs and not by_kernel and isinstance(call.result, torch.Tensor):
            kwargs["dtype"] = call.result.dtype  # the program may have changed the default

        def on_host(tensor: torch.Tensor) -> bool:
            return on_device and self._devices.where(tensor) == HOST

        with internals.without_kernel_modes():
            return example(call.api.call, call.args, kwargs, on_host, cast_to)


@functools.cache
def _is_storage_only(row: str) -> bool:
    return STORAGE_ONLY.fullmatch(row) is not None


def _label_nodes(outputs: list[torch.Tensor], entry: Entry, device: torch.device) -> None:
    """Give each autograd node that the call made its entry, so that the gradient is found at the forward line."""
    waiting: list[tuple[Any, bool]] = [
        (output.grad_fn, index == 0) for index, output in enumerate(outputs) if output.requires_grad
    ]
    while waiting:
        node, counts = waiting.pop()
        # A custom Function's backward is Python, whose calls have lines of their own.
        if node is None or hasattr(node, "variable") or hasattr(node, "apply") or _LABEL in node.metadata:
            continue
        node.metadata[_LABEL] = [entry, device, counts]
        waiting += [(earlier, False) for earlier, _ in node.next_functions]
