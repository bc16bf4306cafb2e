"""Runs a kernel for its shapes and dtypes alone, and makes up the values."""

import contextlib
import math
import mmap
from collections.abc import Sequence
from typing import Any

import torch

from opcheck.torch_tools import internals
from opcheck.torch_tools.tensors import is_inexact, map_leaves, tensors_in

LARGE = 2**20  # elements; without weights, a float tensor of this size has no values
_NO_RESERVE = getattr(mmap, "MAP_NORESERVE", 0x4000)  # Python names Linux's flag only from 3.13


def without_memory(shape: Sequence[int], strides: Sequence[int], dtype: torch.dtype) -> torch.Tensor:
    """Return an ordinary CPU tensor of zeros, which takes no memory until something writes to it."""
    elements = 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    pages = mmap.mmap(-1, elements * dtype.itemsize, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _NO_RESERVE)
    storage = torch.frombuffer(pages, dtype=torch.uint8).untyped_storage()
    return torch.empty(0, dtype=dtype, device="cpu").set_(storage, 0, shape, strides)


def like_meta(tensor: torch.Tensor) -> torch.Tensor:
    """Return a CPU tensor like one on the meta device. Floats are small, positive and random, and indices are zero."""
    if tensor.numel() >= LARGE:
        return without_memory(tensor.shape, tensor.stride(), tensor.dtype)
    result = torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="cpu")
    with contextlib.suppress(RuntimeError):  # its elements may overlap
        values = torch.rand(tensor.shape, device="cpu").mul_(0.1).add_(0.01) if is_inexact(tensor.dtype) else None
        result.copy_(torch.zeros((), device="cpu") if values is None else values)
    return result


def made_up(shape: Sequence[int], dtype: torch.dtype, inputs: list[torch.Tensor]) -> torch.Tensor:
    """Return a made-up result, through which a gradient reaches each input that wants one."""
    with internals.without_function_modes(), internals.without_kernel_modes():
        result = like_meta(torch.empty(tuple(shape), dtype=dtype, device="meta"))
    wanting = [tensor for tensor in inputs if tensor.requires_grad]
    join: Any = _Joined.apply
    return join([result], *wanting) if wanting and is_inexact(dtype) else result


class _Joined(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, result: list[torch.Tensor], *inputs: torch.Tensor) -> torch.Tensor:
        context.save_for_backward(*inputs)
        return result[0]

    @staticmethod
    def backward(context: Any, *_: Any) -> tuple[torch.Tensor | None, ...]:
        return None, *(made_up(tensor.shape, tensor.dtype, []) for tensor in context.saved_tensors)


def by_shape(kernel: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """Return a kernel's result with made-up values. What it would change in place keeps its values."""
    originals: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}

    def to_meta(value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        twin = torch.empty_strided(value.shape, value.stride(), dtype=value.dtype, device="meta")
        originals[id(twin)] = value, twin
        return twin

    def to_host(value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        original, _ = originals.get(id(value), (None, None))
        if original is not None and original.shape != value.shape:  # an `out` that was resized
            original.set_(like_meta(value).untyped_storage(), 0, value.shape, value.stride())
        return like_meta(value) if original is None else original

    on_meta = {**kwargs, "device": torch.device("meta")} if "device" in kwargs or not tensors_in(args) else kwargs
    return map_leaves(to_host, kernel(*map_leaves(to_meta, args), **map_leaves(to_meta, on_meta)))


def is_large(tensor: torch.Tensor) -> bool:
    return tensor.numel() >= LARGE and is_inexact(tensor.dtype) and tensor.is_cpu and internals.is_plain(tensor)


def asks_for_large(args: Any) -> bool:
    """Return whether a kernel is given a list of sizes that comes to a large tensor."""
    sizes = (value for value in args if isinstance(value, list | tuple) and all(type(size) is int for size in value))
    return any(math.prod(size) >= LARGE for size in sizes) and not tensors_in(args[1:])
