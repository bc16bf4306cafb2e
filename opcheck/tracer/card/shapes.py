"""Runs a kernel for its shapes and dtypes alone, and makes up the values."""

import contextlib
import functools
import mmap
from collections.abc import Callable, Sequence
from typing import Any

import torch

from opcheck.torch_tools import internals, modes
from opcheck.torch_tools.tensors import is_inexact, map_leaves, tensors_in

LARGE = 2**20  # elements; without weights, a float tensor of this size has no values
LARGE_SHARD = 2**14  # the same, in the optimizer of one rank of many, whose many small shards add up
_NO_RESERVE = getattr(mmap, "MAP_NORESERVE", 0x4000)  # Python names Linux's flag only from 3.13
_on_meta: dict[Any, tuple[Any, dict[int, int]]] = {}  # a model's layers repeat the same few calls


def without_memory(shape: Sequence[int], strides: Sequence[int], dtype: torch.dtype) -> torch.Tensor:
    """Return an ordinary CPU tensor of zeros, which takes no memory until something writes to it."""
    elements = 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    pages = mmap.mmap(-1, elements * dtype.itemsize, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _NO_RESERVE)
    storage = torch.frombuffer(pages, dtype=torch.uint8).untyped_storage()
    return torch.empty(0, dtype=dtype, device="cpu").set_(storage, 0, shape, strides)


def like_meta(tensor: torch.Tensor, large: int = LARGE) -> torch.Tensor:
    """Return a CPU tensor like one on the meta device. Floats are small, positive and random, and indices are zero."""
    if tensor.numel() >= large:
        return without_memory(tensor.shape, tensor.stride(), tensor.dtype)
    result = torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="cpu")
    with contextlib.suppress(RuntimeError):  # its elements may overlap
        result.copy_(_made_up_values(tensor.dtype)[: tensor.numel()].view(tensor.shape))
    return result


@functools.cache
def _made_up_values(dtype: torch.dtype) -> torch.Tensor:
    """Return a pool of values. They are drawn once, and leave the program's random numbers alone."""
    values = torch.rand(LARGE, generator=modes.host_generator(), dtype=torch.float32, device="cpu")
    return (values * 0.1 + 0.01 if is_inexact(dtype) else values * 0).to(dtype)


def made_up(shape: Sequence[int], dtype: torch.dtype, inputs: list[torch.Tensor]) -> torch.Tensor:
    """Return a made-up result, through which a gradient reaches each input that wants one."""
    with modes.without_function_modes(), modes.without_kernel_modes():
        result = like_meta(torch.empty(tuple(shape), dtype=dtype, device="meta"))
    wanting = [tensor for tensor in inputs if tensor.requires_grad]
    join: Callable[..., torch.Tensor] = _Joined.apply
    if wanting and is_inexact(dtype):
        return join([result], *wanting)
    return result


class _Joined(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, result: list[torch.Tensor], *inputs: torch.Tensor) -> torch.Tensor:
        context.save_for_backward(*inputs)
        return result[0]

    @staticmethod
    def backward(context: Any, *_: Any) -> tuple[torch.Tensor | None, ...]:
        return None, *(made_up(tensor.shape, tensor.dtype, []) for tensor in context.saved_tensors)


def by_shape(kernel: Any, args: Any, kwargs: dict[str, Any], large: int = LARGE) -> Any:
    """Return a kernel's result with made-up values. What it would change in place keeps its values."""
    inputs = tensors_in((args, kwargs))
    key = (kernel, repr(map_leaves(_outline, (args, kwargs))))
    if key not in _on_meta:
        _on_meta[key] = _run_on_meta(kernel, args, kwargs)
    result, positions = _on_meta[key]

    def to_host(value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        if id(value) not in positions:
            return like_meta(value, large)
        original = inputs[positions[id(value)]]
        if original.shape != value.shape:  # an `out` that was resized
            original.set_(like_meta(value).untyped_storage(), 0, value.shape, value.stride())
        return original

    return map_leaves(to_host, result)


def _outline(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return value.shape, value.stride(), value.dtype
    return type(value) if isinstance(value, torch.Generator) else value


def _run_on_meta(kernel: Any, args: Any, kwargs: dict[str, Any]) -> tuple[Any, dict[int, int]]:
    """Return a kernel's result on the meta device, and which of its tensors are inputs, by their ids."""

    def twin(value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        return torch.empty_strided(value.shape, value.stride(), dtype=value.dtype, device="meta")

    args, kwargs = map_leaves(twin, (args, kwargs))
    if "device" in kwargs or not tensors_in(args):
        kwargs |= {"device": torch.device("meta")}
    result = kernel(*args, **kwargs)
    returned = set(map(id, tensors_in(result)))
    return result, {
        id(tensor): index for index, tensor in enumerate(tensors_in((args, kwargs))) if id(tensor) in returned
    }


def is_large(tensor: torch.Tensor, large: int = LARGE) -> bool:
    """Return whether a tensor is large enough to have only a shape under `--no-weights`."""
    return tensor.numel() >= large and is_inexact(tensor.dtype) and tensor.is_cpu and internals.is_plain(tensor)
