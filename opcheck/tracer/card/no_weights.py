"""`--no-weights`: a large float tensor has a shape and no values. Small tensors and integers are really computed.

Masks, positions, routing and sampling are small or integer, so they keep working.
"""

import contextlib
import functools
import math
from typing import Any

import torch

from opcheck.core.kernels import STORAGE_KERNEL
from opcheck.torch_tools import internals, storages
from opcheck.torch_tools.tensors import tensors_in
from opcheck.tracer.card import checkpoints
from opcheck.tracer.card.memory import Memory
from opcheck.tracer.card.shapes import by_shape, is_large
from opcheck.tracer.patches import Patches

SMALL = object()  # what `run` returns for a kernel that must really run
_stay_small: set[Any] = set()  # kernels, each with sizes for which its results are small or integer


def install(patches: Patches, memory: Memory) -> None:
    checkpoints.install(patches)
    sizes: dict[int, tuple[Any, int]] = {}  # by a storage's address: a weak reference to it, and the size that it shows

    def resize(real: Any, storage: Any, size: int) -> Any:
        """Sharding frees a tensor by resizing its storage, but memory that is only mapped cannot be resized."""
        if storage.resizable():
            return real(storage, size)
        sizes[storages.address_of(storage)] = storages.weak_storage(storage), size
        memory.change(storages.address_of(storage), size)
        return storage

    def size_of(real: Any, storage: Any) -> Any:
        shown = sizes.get(storages.address_of(storage))
        return shown[1] if shown else real(storage)

    patches.wrap(torch.UntypedStorage, "resize_", resize)
    for name in ("size", "nbytes"):
        patches.wrap(torch.UntypedStorage, name, size_of)


def run(kernel: Any, name: str, args: Any, kwargs: dict[str, Any], large: int) -> Any:
    """Return the result of a kernel that touches a float tensor of `large` elements or more, or else `SMALL`."""
    if _computes_nothing(kernel, name) or "sparse" in name or kwargs.get("layout") not in (None, torch.strided):
        return SMALL
    has_large = any(is_large(tensor, large) for tensor in tensors_in((args, kwargs)))
    sizes = None if has_large else (kernel, kwargs.get("dtype"), _sizes(args), large)
    if sizes and (sizes in _stay_small or math.prod(max(size, 1) for size in sizes[2]) < large):
        return SMALL
    if has_large and _only_writes(kernel):
        return args[0] if internals.schema_of(kernel).returns else None
    # A kernel that has no meta form, or whose result's shape depends on values, must really run.
    with contextlib.suppress(RuntimeError):
        result = by_shape(kernel, args, kwargs, large)
        if has_large or any(is_large(tensor, large) for tensor in tensors_in(result)):
            return result.fill_(True) if _holds_for_equal_values(name, args) else result
    _stay_small.add(sizes)
    return SMALL


def _holds_for_equal_values(name: str, args: Any) -> bool:
    """Programs assert that two tensors are equal, or that one is finite. Any other made-up mask is False."""
    return name == "eq.Tensor" or (name == "ne.Scalar" and args[1] == math.inf)


def _sizes(values: Any) -> tuple[int, ...]:
    """Return every size and whole number in a kernel's arguments. A result is no larger than their product."""
    sizes: list[int] = []
    for value in values:
        if isinstance(value, torch.Tensor):
            if internals.is_plain(value):
                sizes += (*value.shape, 0)
        elif isinstance(value, list | tuple):
            sizes += _sizes(value)
        elif type(value) is int:
            sizes.append(value)
    return tuple(sizes)


@functools.cache
def _computes_nothing(kernel: Any, name: str) -> bool:
    return internals.is_view(kernel) or (STORAGE_KERNEL.fullmatch(name) is not None and "empty" not in name)


@functools.cache
def _only_writes(kernel: Any) -> bool:
    """Return whether a kernel only fills its first argument, or only changes lists of tensors."""
    schema = internals.schema_of(kernel)
    fills = schema.name.removeprefix("aten::") in ("normal_", "uniform_", "fill_", "zero_", "erfinv_", "clamp_")
    return fills or (schema.is_mutable and not schema.returns)
