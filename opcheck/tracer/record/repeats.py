"""A shortcut for calls that repeat, such as the steps of generation. It counts them without watching their kernels.

A call repeats another if the same line makes it, with arguments of the same dtypes, ranks, places and flags. Calls
that autograd records never take the shortcut, since their gradients must be found later.
"""

from collections.abc import Hashable
from types import FrameType
from typing import Any, NamedTuple

import torch

from opcheck.torch_tools import internals
from opcheck.torch_tools.tensors import tensors_in
from opcheck.tracer.emulate import autocast
from opcheck.tracer.emulate.machine import HOST, Machine
from opcheck.tracer.ledger import Tally
from opcheck.tracer.record.books import Bookkeeper
from opcheck.tracer.record.examples import depends_on_sizes
from opcheck.tracer.tags import Tag

_BY_VALUE = frozenset({bool, str, type(None), torch.dtype, torch.device, torch.memory_format, type(Ellipsis)})
_BY_TYPE = frozenset({int, float, slice})
_SEQUENCES = frozenset({list, tuple, torch.Size})
_MAX_ITEMS = 16  # in a list of arguments
_MAX_REPEATS = 200_000


class _Repeat(NamedTuple):
    tally: Tally | None  # None for a call that does not count
    tags: tuple[Tag | None, ...]  # for each result; None if it shares an input's memory
    home: torch.device | None  # what its `device` argument really is
    is_itself: bool  # it is a conversion that returns its input


class Repeats:
    def __init__(self, machine: Machine, books: Bookkeeper) -> None:
        self._machine, self._tick, self._tags, self._ledger = machine, books.tick, machine.tags, machine.ledger
        self._is_on = not machine.job.no_weights

    def key(
        self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any], caller: FrameType
    ) -> tuple[Hashable, list[int]]:
        """Return what a repeat of this call has in common with it, or None, and its inputs' storages."""
        storages: list[int] = []
        parts = [function, *kwargs]
        if not self._is_on or not self._describe((*args, *kwargs.values()) if kwargs else args, parts, storages):
            return None, storages
        if autocast.is_on(self._machine) or internals.any_autocast() or internals.default_device_for(function):
            return None, storages
        return (*parts, self._machine.places.here(caller), self._machine.current_card), storages

    def _describe(self, values: Any, parts: list[Any], storages: list[int]) -> bool:
        for value in values:
            kind = type(value)
            if kind in internals.ORDINARY:
                address = internals.plain_storage_address(value)
                if not address or (value.requires_grad and torch.is_grad_enabled()):
                    return False
                storages.append(address)
                parts += value.dtype, value.dim(), value.is_contiguous(), self._tags.at(address)
            elif kind in _BY_TYPE:
                parts.append(kind)
            elif kind in _BY_VALUE:
                parts.append(value)
            elif kind in _SEQUENCES and len(value) <= _MAX_ITEMS:
                parts.append(len(value))
                if not self._describe(value, parts, storages):
                    return False
            else:
                return False
        return True

    def learn(
        self, key: Any, tally: Tally | None, device: torch.device, result: Any, home: Any, is_itself: bool = False
    ) -> None:
        """Remember a call that has been recorded in full, once its line needs no more cases."""
        if tally and (tally.wants_case or depends_on_sizes(tally.key.op) or tally.key.phase == "backward"):
            return
        outputs = tensors_in(result)
        if len(self._ledger.repeats) > _MAX_REPEATS or any(
            output.requires_grad and not is_itself for output in outputs
        ):
            return
        if tally is None and not is_itself and (device != HOST or not self._ledger.has_said_any("device")):
            return
        is_view = tally is not None and tally.key.view and not tally.kernels
        tags = tuple(None if is_view else self._tags.of(output) for output in outputs)
        self._ledger.repeats[key] = _Repeat(tally, tags, home, is_itself)

    def run(self, key: Hashable, function: Any, args: Any, kwargs: Any, storages: list[int], otherwise: Any) -> Any:
        """Run a call that repeats one that was learnt, and return its result. Return `otherwise` for any other."""
        repeat: _Repeat | None = self._ledger.repeats.get(key)
        if repeat is None:
            return otherwise
        tally, tags, home, is_itself = repeat
        if is_itself:
            return args[0]
        try:
            with internals.without_kernel_modes():
                result = function(*args, **({**kwargs, "device": home} if home else kwargs))
        except Exception:  # it runs again in full, so that the failure is recorded
            return otherwise
        outputs = (result,) if type(result) is torch.Tensor else tensors_in(result)
        for index, output in enumerate(outputs):
            if internals.plain_storage_address(output) not in storages:
                tag = tags[min(index, len(tags) - 1)] if tags else None
                if tag is None:  # it was a view, and is a copy now
                    return otherwise
                if tag.device or tag.origin:
                    self._tags.put(output, tag)
        if tally:
            tally.count += 1
            self._tick(tally.key.on_device)
        return result
