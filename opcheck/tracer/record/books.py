"""Turns what the recorder saw into tallies: dtypes, their birthplaces, and each gradient's forward line."""

import functools
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from opcheck.torch_tools import modes, scripts, storages
from opcheck.torch_tools.tensors import dtype_name, is_inexact, tensors_in
from opcheck.tracer.emulate.machine import HOST, Machine, type_of
from opcheck.tracer.ledger import MAX_FORMS, CallKey, Tally
from opcheck.tracer.places import Place, birthplace
from opcheck.tracer.record.examples import depends_on_sizes, example, signature
from opcheck.tracer.record.naming import STORAGE_ONLY, Api, main_dtype
from opcheck.tracer.tags import Tag

USUAL = (torch.float32, torch.int64, torch.bool)  # nobody asks where these came from
_WIDE = (torch.float64, torch.complex128)
_ORDINARY_RANK = 4  # a trace gives a call's rank only above this
_LABEL = "opcheck"
_name = functools.cache(dtype_name)


class Watch:
    """What one call did while it ran. Views are only counted."""

    def __init__(self, device: torch.device = HOST) -> None:
        self.device = device
        self.any = False  # it ran a kernel
        self.computing: list[tuple[str, torch.dtype]] = []  # ATen overloads, each with its dtype
        self.made: list[Any] = []  # weak references to the storages that its kernels returned
        self.was_helped = False  # a kernel could not run as it is

    def add(self, name: str, dtype: torch.dtype | None) -> None:
        self.any = True
        if dtype is not None:
            self.computing.append((name, dtype))

    def named(self) -> list[tuple[str, str]]:
        """Return each computing kernel with the name of its dtype."""
        return [(name, _name(dtype)) for name, dtype in self.computing]


class Observed(NamedTuple):
    api: Api
    row: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    inputs: list[torch.Tensor]
    result: Any
    watch: Watch
    destination: torch.device | None = None  # where its result is, if that may be elsewhere
    touched: list[torch.Tensor] | None = None  # the inputs that count, if not all
    backends: tuple[str, ...] = ()  # for an operator outside ATen, those that have a kernel for it


class Bookkeeper:
    def __init__(self, machine: Machine, tick: Callable[[bool], None]):
        """`tick(on_device)` is called after each call that is recorded."""
        self._machine, self.tick = machine, tick
        self._ledger, self._places, self._tags = machine.ledger, machine.places, machine.tags
        self._device_used = False
        self._thread = threading.local()

    def record(self, call: Observed, by_kernel: bool = False) -> Tally | None:
        """Tag a call's results, and count it. Return its tally, if it is a call that counts."""
        outputs, device, where = tensors_in(call.result), call.watch.device, self._machine.where
        destination = call.destination or device
        kind = type_of(device)
        on_device = kind not in ("cpu", "meta")
        if not call.watch.any or kind == "meta" or (self._device_used and not on_device):
            self.mark(call.inputs, outputs, destination)
            return None
        if on_device and not self._device_used:
            self._device_used = True
            self._ledger.say("device", kind)
            if self._machine.emulates(device):
                self._ledger.say("emulated", kind)
        user, library = self._places.here()
        if call.row == "to.float64" and (place := self._places.calling_place())[0].startswith("torch/"):
            library = place  # torch itself made the cast, whichever library called it
        inputs = call.inputs if call.touched is None else call.touched
        if on_device:  # an index or a scalar on the host stays there
            inputs = [tensor for tensor in inputs if where(tensor) != HOST]
        read = outputs if destination == device else []
        widened = self._is_widened(call, inputs)
        self.mark(call.inputs, outputs, destination, (user, library), widened or call.row == "to.float64")
        dtype = main_dtype(call.row, inputs, read) or (None if call.result is not None else call.kwargs.get("dtype"))
        if dtype is None:
            return None
        cast_to = self._autocast_dtype(call, dtype)
        dtype = cast_to or dtype
        touched = (*inputs, *read)
        others = {tensor.dtype for tensor in touched} - {dtype}
        also = self._computed_in(call, inputs, read) & others if others and not cast_to else set()
        rank = max((tensor.dim() for tensor in touched), default=0)
        key = CallKey(
            op=call.row,
            dtype=_name(dtype),
            phase="forward" if modes.running_node() is None else "backward",
            gradient=False,
            user=user,
            library=library,
            view=not call.watch.computing or _is_storage_only(call.row),
            also=tuple(sorted(map(_name, also))),
            holds=tuple(sorted(map(_name, others - also))),
            widened=widened,
            on_device=on_device,
            layout=_layout_of([*touched]),
            rank=rank if rank > _ORDINARY_RANK else 0,
            backends=call.backends,
        )
        tally = self._ledger.tally(key)
        if not tally.count:
            for tensor in touched:
                if tensor.dtype not in USUAL and (born_at := self._tags.of(tensor).born_at):
                    tally.origins.setdefault(_name(tensor.dtype), born_at)
        # Under `torch.jit.trace`, reading an argument would add to the graph.
        changed = not scripts.is_jit_tracing() and self._keep_arguments(tally, call, cast_to, by_kernel)
        self._ledger.add(tally, 1, call.watch.named(), changed)
        if torch.is_grad_enabled() and not by_kernel:
            _label_nodes(outputs if call.result is not None else call.inputs[:1], tally, device)
        self.tick(on_device)
        return tally

    def _keep_arguments(self, tally: Tally, call: Observed, cast_to: torch.dtype | None, by_kernel: bool) -> bool:
        """Keep a call's arguments as a case or as a form. Return whether the tally changed."""
        seen = signature((*call.args, *call.kwargs.items()), _depends_on_sizes(call.row))
        is_new, wants_case = seen not in tally.signatures, tally.wants_case and bool(call.api.call)
        if not (is_new or wants_case):
            return False
        has_room = len(tally.signatures) < MAX_FORMS
        case = self._example(call, tally.key.on_device, cast_to, by_kernel) if has_room else None
        if has_room:
            tally.signatures.add(seen)
        if case is None:
            was_sampled, tally.is_sampled = tally.is_sampled, tally.is_sampled or is_new
            return was_sampled != tally.is_sampled
        if case in tally.cases:
            return False
        (tally.cases if wants_case else tally.forms).append(case)
        return True

    def mark(
        self,
        inputs: list[torch.Tensor],
        outputs: list[torch.Tensor],
        device: torch.device,
        lines: tuple[Place, Place | None] | None = None,
        widened: bool = False,
    ) -> None:
        """Tag a call's fresh results."""
        card = device if type_of(device) not in ("cpu", "meta") else None
        for output in outputs:
            if not card and output.dtype in USUAL:
                continue
            address = storages.storage_address(output)
            sharing = next((tensor for tensor in inputs if storages.storage_address(tensor) == address), None)
            old = self._tags.of(output)
            if sharing is not None and (output.dtype in USUAL or (sharing.dtype == output.dtype and old.born_at)):
                continue
            born_at = None
            if output.dtype not in USUAL:
                alike = (self._tags.of(tensor).born_at for tensor in inputs if tensor.dtype == output.dtype)
                born_at = next(filter(None, alike), None) or birthplace(*(lines or self._places.here()))
            place = old.device if sharing is not None else card
            self._tags.put(output, Tag(place, born_at, (widened or old.widened) and output.dtype in _WIDE))

    def record_gradient(self, node: Any, watch: Watch, inputs: list[torch.Tensor], outputs: list[torch.Tensor]) -> bool:
        """Count a kernel with the gradient of a recorded call. Return whether it belongs to one."""
        label = None if node is None else node.metadata.get(_LABEL)
        if label is None:
            return False
        forward, device, counts = label
        key = forward.key._replace(phase="backward", gradient=True)
        self.mark(inputs, outputs, device, (key.user, key.library), key.widened or key.op == "to.float64")
        is_new_node = getattr(self._thread, "label", None) is not label
        self._thread.label = label
        kernels = [] if key.op.startswith("npu::") else watch.named()  # the real one has a gradient of its own
        self._ledger.add(self._ledger.tally(key, forward), counts and is_new_node, kernels)
        return True

    def _is_widened(self, call: Observed, inputs: list[torch.Tensor]) -> bool:
        wide = [tensor for tensor in inputs if tensor.dtype in _WIDE]
        asked_for = call.row != "to" and call.kwargs.get("dtype") in _WIDE
        return bool(wide) and not asked_for and all(self._tags.of(tensor).widened for tensor in wide)

    @staticmethod
    def _autocast_dtype(call: Observed, dtype: torch.dtype) -> torch.dtype | None:
        """Return the dtype that a real card's autocast gave the kernel, if that is another one."""
        if not dtype.is_floating_point or not modes.any_autocast():
            return None
        kernels = call.watch.computing
        ran = [found for name, found in kernels if name not in ("_to_copy", "clone") and found.is_floating_point]
        return ran[0] if ran and dtype not in ran else None

    @staticmethod
    def _computed_in(call: Observed, inputs: list[torch.Tensor], outputs: list[torch.Tensor]) -> set[torch.dtype]:
        """Return the dtypes that a call computes in through promotion or `dtype=`. An index is not one."""
        if call.api.op == "to" or (call.api.name.startswith("new_") or call.api.name.endswith("_like")):
            return set()
        given = (*call.args, *call.kwargs.values())
        results = {tensor.dtype for tensor in outputs}
        found = {t.dtype for t in inputs if is_inexact(t.dtype) and (t.dim() or t.dtype in results)}
        if call.watch.computing:
            found.update(value for value in given if isinstance(value, torch.dtype))
        return found | results if any(isinstance(value, complex) for value in given) else found

    def _example(
        self, call: Observed, on_device: bool, cast_to: torch.dtype | None, by_kernel: bool
    ) -> dict[str, Any] | None:
        kwargs = call.kwargs if call.inputs or not call.api.call else {**call.kwargs, "device": "$device"}
        if not call.inputs and not by_kernel and isinstance(call.result, torch.Tensor):
            kwargs["dtype"] = call.result.dtype  # the program may have changed the default

        def on_host(tensor: torch.Tensor) -> bool:
            return on_device and self._machine.where(tensor) == HOST

        with modes.without_kernel_modes():
            return example(call.api.call or call.row, call.args, kwargs, call.result, on_host, cast_to)


_depends_on_sizes = functools.cache(depends_on_sizes)


def device_of_gradient(node: Any) -> torch.device | None:
    """Return the device of the call whose gradient this autograd node computes, if that call was recorded."""
    label = None if node is None else node.metadata.get(_LABEL)
    return label[1] if label else None


def _layout_of(tensors: list[torch.Tensor]) -> str:
    """Return the layout of the first tensor that is sparse or nested, or nothing if all are dense."""
    for tensor in tensors:
        if tensor.layout is not torch.strided:
            return str(tensor.layout).removeprefix("torch.")
        if tensor.is_nested:
            return "nested"
    return ""


@functools.cache
def _is_storage_only(row: str) -> bool:
    return STORAGE_ONLY.fullmatch(row) is not None


def _label_nodes(outputs: list[torch.Tensor], tally: Tally, device: torch.device) -> None:
    """Give each autograd node that the call made its tally, so that the gradient is found at the forward line."""
    waiting: list[tuple[Any, bool]] = [
        (output.grad_fn, index == 0) for index, output in enumerate(outputs) if output.requires_grad
    ]
    while waiting:
        node, counts = waiting.pop()
        # A custom Function's backward is Python, whose calls have lines of their own.
        if node is None or hasattr(node, "variable") or hasattr(node, "apply") or _LABEL in node.metadata:
            continue
        node.metadata[_LABEL] = [tally, device, counts]
        waiting += [(earlier, False) for earlier, _ in node.next_functions]
