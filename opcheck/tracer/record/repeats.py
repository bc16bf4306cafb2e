"""A shortcut for calls that repeat, such as the steps of generation. It counts them without watching their kernels.

A call repeats another if the same line makes it, with the same default dtype, and with arguments of the same dtypes,
ranks, places and flags. Calls that autograd records never take the shortcut, since their gradients must be found later.
A view cannot fail where its tensor exists, so it repeats if its line, its dtype and its layout are the same.
"""

import math
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from opcheck.torch_tools import internals, modes, storages
from opcheck.torch_tools.tensors import tensors_in
from opcheck.tracer.emulate import autocast
from opcheck.tracer.emulate.conversions import QUERIES
from opcheck.tracer.emulate.machine import HOST, Machine, type_of
from opcheck.tracer.ledger import Tally
from opcheck.tracer.places import LineAbove
from opcheck.tracer.record.books import Bookkeeper, Watch
from opcheck.tracer.record.examples import depends_on_sizes
from opcheck.tracer.record.kernels import Running
from opcheck.tracer.record.naming import api_of
from opcheck.tracer.tags import UNTAGGED, Tag

_BY_VALUE = frozenset({bool, str, type(None), torch.dtype, torch.device, torch.memory_format, type(Ellipsis)})
_NUMBERS = frozenset({int, float})
# These choose kernels, as the order of a norm or a dropout of zero does. Of any other number, only the sign matters.
_CHOOSING_NUMBERS = frozenset({-math.inf, -2, -1, 0, 1, 2, math.inf})
_SEQUENCES = frozenset({list, tuple, torch.Size})
_VIEWS = frozenset("view transpose permute t unsqueeze squeeze split chunk expand unbind narrow".split())  # noqa: SIM905
# These run other kernels where a size is 0 or 1. For example, einsum then multiplies, and needs no matrix product.
_CHOOSING_BY_SIZE = frozenset({"einsum", "tensordot", "corrcoef", "cov"})
# A function only reads sizes and the like, reads a tensor's device, always makes a view, chooses by size, or none.
_READS, _DEVICE, _VIEW, _BY_SIZE, _OTHER = range(5)
_MAX_ITEMS = 16  # in a list of arguments
_MAX_REPEATS = 200_000


class _Repeat(NamedTuple):
    tally: Tally | None  # None for a call that does not count
    tags: tuple[Tag, ...]  # for each result; none if the results share the inputs' memory
    home: torch.device | None  # what its `device` argument really is
    current_card: torch.device | None  # for a call that names a card, since "cuda" means the current one
    needs_no_run: bool  # it is a move to where its input already is


class Repeats:
    def __init__(self, machine: Machine, books: Bookkeeper, running: Running, in_full: Callable[..., Any]) -> None:
        """`in_full(function, args, kwargs, key)` records a call that takes no shortcut."""
        self._machine, self._tags, self._ledger = machine, machine.tags, machine.ledger
        self.handler = _handler(machine, books, running, in_full)

    def learn(
        self,
        key: Any,
        tally: Tally | None,
        watch: Watch,
        inputs: list[torch.Tensor],
        result: Any,
        asked: torch.device | None = None,
        needs_no_run: bool = False,
    ) -> None:
        """Remember a call that has been recorded in full, once its line needs no more cases.

        `asked` is the device that its arguments name, if any.
        """
        if tally and (tally.wants_case or depends_on_sizes(tally.key.op) or tally.key.phase == "backward"):
            return
        if tally is None and watch.any and (watch.device != HOST or not self._ledger.has_said_any("device")):
            return
        outputs, old = tensors_in(result), set(map(storages.storage_address, inputs))
        fresh = [output for output in outputs if storages.storage_address(output) not in old]
        if any(output.requires_grad for output in fresh) or not all(map(internals.is_plain, outputs)):
            return
        if len(self._ledger.repeats) < _MAX_REPEATS:
            tags = tuple(map(self._tags.of, outputs)) if fresh else ()
            current_card = self._machine.card() if asked and type_of(asked) == self._machine.shown else None
            home = asked and self._machine.home(asked)
            self._ledger.repeats[key] = _Repeat(tally, tags, home, current_card, needs_no_run)


def _sort_of(function: Any) -> int | None:
    """Return which shortcut a function may take, or None if it may take none."""
    api = api_of(function)
    if api.name == "device" and api.is_metadata:
        return _DEVICE
    if api.name in QUERIES or function is torch.device:
        return None
    if api.name in _CHOOSING_BY_SIZE:
        return _BY_SIZE
    return _READS if api.is_metadata else _VIEW if api.name in _VIEWS else _OTHER


def _small_sizes(values: Any) -> list[int]:
    """Return the sizes of the tensors among these values, with 2 for each that is larger."""
    return [min(size, 2) for tensor in tensors_in(values) if not tensor.is_nested for size in tensor.shape]


def _handler(machine: Machine, books: Bookkeeper, running: Running, in_full: Callable[..., Any]) -> Callable[..., Any]:
    """Return what runs in place of every torch function. It is kept flat, since each Python call shows."""
    repeats, site_of, put_again = machine.ledger.repeats, machine.places.call_site, machine.tags.put_again
    tag_at, storage_of, any_autocast = machine.tags.by_address.get, storages.dense_storage, modes.any_autocast
    has_budget, is_on = bool(machine.job.max_calls or machine.job.max_seconds), not machine.job.no_weights
    count_kernel_modes, has_gradients, frame_at = modes.count_kernel_modes, torch.is_grad_enabled, sys._getframe
    ordinary, default_dtype, where = storages.ORDINARY, torch.get_default_dtype, machine.where
    sorts: dict[Any, int] = {}

    def describe(values: Any, parts: list[Any], addresses: list[int], in_autograd: bool) -> bool:
        """Add what matters of each argument to `parts`. Return False if one rules the shortcut out."""
        for value in values:
            kind = type(value)
            if kind in ordinary:
                if in_autograd and value.requires_grad:
                    return False
                addresses.append(address := storage_of(value)._cdata)
                tag = tag_at(address)
                parts += value.dtype, value.ndim, value.is_nested, id(tag) if tag else value.is_cpu
            elif kind in _NUMBERS:
                parts += kind, value if value in _CHOOSING_NUMBERS else "+" if value > 0 else "-"
            elif kind is slice:
                parts.append(kind)
            elif kind in _BY_VALUE:
                parts.append(value)
            elif kind in _SEQUENCES and len(value) <= _MAX_ITEMS:
                parts.append(len(value))
                if not describe(value, parts, addresses, in_autograd):
                    return False
            else:
                return False
        return True

    def handle(_: Any, function: Any, __: Any, args: Any = (), kwargs: Any = None) -> Any:
        sort = sorts.get(function)
        if sort == _READS and not kwargs:
            return function(*args)
        if sort == _DEVICE:
            return where(*args)
        kwargs = kwargs or {}
        if sort is None:
            if (sort := _sort_of(function)) is not None and len(sorts) <= _MAX_REPEATS:
                sorts[function] = sort
            if sort in (None, _DEVICE):
                return in_full(function, args, kwargs, None)
        if sort == _READS or running.watch is not None:
            return function(*args, **kwargs)
        if count_kernel_modes() != 1:  # the shortcut would hide the call from the program's own modes
            return in_full(function, args, kwargs, None)
        caller, view_key = frame_at(1), None
        above = caller.f_trace
        site = (id(caller.f_code), caller.f_lasti, above) if type(above) is LineAbove else site_of(caller)
        if sort == _VIEW and args and type(tensor := args[0]) in ordinary and not tensor.requires_grad:
            view_key = (function, site, tensor.dtype, tensor.layout, tensor.is_nested, type(args[-1]))
            if (tally := repeats.get(view_key)) is not None:
                tally.count += 1
                with running.unwatched:
                    return function(*args, **kwargs)
        addresses: list[int] = []
        parts = [function, site, default_dtype(), *kwargs]
        try:
            given = (*args, *kwargs.values()) if kwargs else args
            may_repeat = is_on and describe(given, parts, addresses, has_gradients())
        except RuntimeError:  # a tensor is sparse, or is inside `vmap`
            may_repeat = False
        if not may_repeat or any_autocast() or (machine.shown == "mps" and autocast.is_on(machine)):
            return in_full(function, args, kwargs, None)
        if not addresses and modes.default_device_for(function):
            return in_full(function, args, kwargs, None)
        if sort == _BY_SIZE:
            parts += _small_sizes(given)
        repeat = repeats.get(key := tuple(parts))
        if repeat is None:
            return in_full(function, args, kwargs, key)
        tally, tags, home, current_card, needs_no_run = repeat
        if current_card and current_card != machine.card():
            return in_full(function, args, kwargs, key)
        if needs_no_run:
            return args[0]
        try:
            with running.unwatched:
                result = function(*args, **({**kwargs, "device": home} if home else kwargs))
        except Exception:  # it runs again in full, so that the failure is recorded
            return in_full(function, args, kwargs, None)
        for output in (result,) if type(result) is torch.Tensor else tensors_in(result):
            storage = storage_of(output)
            if (address := storage._cdata) not in addresses:
                if not tags:  # it computed nothing before, and it makes a copy now
                    return in_full(function, args, kwargs, None)
                if (tag := tags[0]) is not UNTAGGED:
                    put_again(storage, address, tag)
            tags = tags[1:] or tags  # the last tag stands for any further results
        if tally:
            tally.count += 1
            if has_budget:
                books.tick(tally.key.on_device)
            elif view_key and tally.key.on_device and torch.dtype not in map(type, given):
                repeats[view_key] = tally
        return result

    return handle
