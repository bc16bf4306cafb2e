"""A call as a declared case: shapes, dtypes and the ranges of integers, but no weights or data."""

import math
import numbers
import re
from collections.abc import Callable
from typing import Any

import torch

from opcheck.core.dtypes import DTYPES
from opcheck.torch_tools.internals import is_plain
from opcheck.torch_tools.storages import ORDINARY
from opcheck.torch_tools.tensors import dtype_name, is_inexact

MAX_LIST = 16  # a longer list of numbers is data
MAX_FOREACH = 3  # an optimizer passes every weight at once
_POSITIVE = re.compile(
    r"log(2|10|1p|it)?_?|r?sqrt_?|.*pow_*|.*binary_cross_entropy|multinomial|bernoulli_?|.*batch_norm"
)
_ALSO_POSITIVE = re.compile(r"_foreach_(sqrt|pow|addcdiv).*|_fused_adam.*|poisson|normal|xlogy_?|.*kl_div")
_FLAGS = (bool, str, type(None), torch.dtype, torch.memory_format)
_SIZE_LIMITED = re.compile(r"fft|pool|interpolate|upsample|^(std|var)|^npu::|group_norm|multilabel_margin")
_FROM_DATA = ("tensor", "as_tensor", "asarray", "new_tensor")


class _NotDeclarable(Exception):
    pass


def example(
    call: str,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    on_host: Callable[[torch.Tensor], bool],
    autocast: torch.dtype | None = None,
) -> dict[str, Any] | None:
    """Return a call as a declared case, or None if an argument has no declared form.

    With `autocast`, float inputs take the dtype that the kernel got.
    """
    name = call.rpartition(".")[2] if ".ops." not in call else call.split(".")[3]
    low, high = (0.1, 0.9) if _POSITIVE.fullmatch(name) or _ALSO_POSITIVE.fullmatch(name) else (-1.0, 1.0)

    def tensor(value: torch.Tensor, kind: str = "tensor") -> dict[str, Any]:
        dtype = autocast if autocast and value.is_floating_point() and value.dtype != torch.float64 else value.dtype
        if not is_plain(value) or dtype_name(dtype) not in DTYPES or value.is_meta:
            raise _NotDeclarable
        spec: dict[str, Any] = {kind: list(value.shape), "dtype": dtype_name(dtype)}
        if is_inexact(dtype):
            spec |= {"low": low, "high": high}
        elif value.numel() and type(value) in ORDINARY:
            ordered = value if dtype.is_signed or dtype.itemsize == 1 else value.long()  # uint16 and up have no min
            spec |= {"low": int(ordered.min()), "high": int(ordered.max())}
        if kind != "tensor":
            return spec
        transposed = value.dim() > 1 and not value.is_contiguous() and value.transpose(-1, -2).is_contiguous()
        flags = {"grad": value.requires_grad, "host": on_host(value), "transposed": transposed}
        return spec | {key: flag for key, flag in flags.items() if flag or (key == "grad" and is_inexact(dtype))}

    def declared(value: Any, is_data: bool = False) -> Any:
        if isinstance(value, torch.Tensor):
            return tensor(value)
        if type(value).__name__ == "ndarray":
            return tensor(torch.as_tensor(value.copy()), "array")
        if isinstance(value, list | tuple) and name.startswith(("_foreach", "_fused", "_amp")):
            value = value[:MAX_FOREACH]
        is_long = isinstance(value, list | tuple | range) and len(value) > MAX_LIST
        if is_data and not isinstance(value, list | tuple | range | numbers.Number):
            raise _NotDeclarable  # such as a whole checkpoint's storage, which would be read a byte at a time
        if is_data or (is_long and not isinstance(value[0], torch.Tensor) and "split" not in name):
            return tensor(torch.as_tensor(value, device="cpu"), "list")
        if isinstance(value, list | tuple | range):
            items = [declared(item) for item in value]
            return {"tuple": items} if type(value) is tuple and "item__" in name else items
        return _constant(value)

    try:
        data_at = (1 if name == "new_tensor" else 0) if name in _FROM_DATA else None
        return {
            "call": call,
            "args": [declared(value, index == data_at) for index, value in enumerate(args)],
            "kwargs": {
                key: "$device" if key == "device" and value is not None else declared(value, key == "data")
                for key, value in kwargs.items()
                if key not in ("generator", "pin_memory", "requires_grad")
            },
        }
    except (_NotDeclarable, RuntimeError, TypeError, ValueError):
        return None


def signature(values: Any, with_sizes: bool) -> tuple[Any, ...]:
    """Return what a limit could depend on in these arguments: ranks, flags and, if asked, sizes and numbers."""
    found: list[Any] = []
    for value in values:
        kind = type(value)
        if isinstance(value, torch.Tensor):
            is_sized = with_sizes and not value.is_nested
            found.append((value.dtype, tuple(value.shape) if is_sized else value.dim(), value.requires_grad))
        elif kind in _FLAGS or (with_sizes and kind in (int, float)):
            found.append(value)
        elif isinstance(value, list | tuple):
            found.append(signature(value[:MAX_LIST], with_sizes))
    return tuple(found)


def depends_on_sizes(op: str) -> bool:
    """Return whether a limit on this operator may test its sizes or its numbers. A test holds the claims to this."""
    return _SIZE_LIMITED.search(op) is not None


def _constant(value: Any) -> Any:
    if hasattr(value, "item") and getattr(value, "shape", None) == ():  # NumPy's scalars
        value = value.item()
    if isinstance(value, complex) or (isinstance(value, float) and not math.isfinite(value)):
        return {"number": str(value)}
    if value is None or isinstance(value, int | float) or (isinstance(value, str) and not value.startswith("$")):
        return value
    if isinstance(value, torch.dtype) and dtype_name(value) in DTYPES:
        return {"dtype": dtype_name(value)}
    if isinstance(value, torch.memory_format) or value is torch.strided:
        return {"torch": str(value).removeprefix("torch.")}
    if isinstance(value, slice):
        return {"slice": [None if part is None else int(part) for part in (value.start, value.stop, value.step)]}
    if value is Ellipsis:
        return {"ellipsis": True}
    if isinstance(value, torch.device):
        return "$device"
    raise _NotDeclarable
