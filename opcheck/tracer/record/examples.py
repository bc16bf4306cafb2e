"""A call as a declared case: shapes, dtypes and rounded numbers, but no weights or data."""

import functools
import math
import numbers
import re
from collections.abc import Callable
from typing import Any

import torch

from opcheck.core.dtypes import DTYPES
from opcheck.torch_tools.internals import is_plain
from opcheck.torch_tools.storages import ORDINARY
from opcheck.torch_tools.tensors import dtype_name, is_inexact, tensors_in
from opcheck.tracer.naming import is_vendor_op
from opcheck.tracer.record.rounding import SMALL, rounded_number, rounded_outward

MAX_LIST = 16  # a longer list of numbers is data
MAX_FOREACH = 3  # an optimizer passes every weight at once
_POSITIVE = re.compile(
    r"log(2|10|1p|it)?_?|r?sqrt_?|.*pow_*|.*binary_cross_entropy|multinomial|bernoulli_?|.*batch_norm"
)
_ALSO_POSITIVE = re.compile(r"_foreach_(sqrt|pow|addcdiv).*|_fused_adam.*|poisson|normal|xlogy_?|.*kl_div")
_FLAGS = (bool, str, type(None), torch.dtype, torch.memory_format)
_SIZE_LIMITED = re.compile(r"fft|pool|interpolate|upsample|^(std|var)|group_norm|multilabel_margin")
_FROM_DATA = ("tensor", "as_tensor", "asarray", "new_tensor")
_TAKES_INDICES = re.compile(
    r"item__|index|indices|gather|scatter|take|put|embedding|one_hot|bincount|unpool|cross_entropy|nll_loss|ctc_loss"
    r"|margin_loss|repeat_interleave|split|narrow|select|pack|segment|searchsorted|sparse|grouped|lu_|ldl_"
)
_STARTS_WITH_INDICES = re.compile(r"embedding(_bag)?|one_hot|bincount|unravel_index|.*sparse_\w+_tensor")
_TAKES_FLAT_INDICES = re.compile(r"^take$|^put_?$|unpool|max_pool")
_RANGE_STARTS_AT = {"arange": 0, "range": 0, "randint": 0, "randint_like": 1, "random_": 1}
_LARGEST_SIZE = 2**31
# Any other operator's strings are options. Those of an extension may be anything, such as a prompt.
_TAKES_FREE_TEXT = re.compile(r"assert|print|from_file|::|\.ops\.(?!aten\.)")


class _NotDeclarable(Exception):
    pass


def example(
    call: str,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    result: Any,
    on_host: Callable[[torch.Tensor], bool],
    autocast: torch.dtype | None = None,
) -> dict[str, Any] | None:
    """Return a call as a declared case, or None if an argument has no declared form.

    With `autocast`, float inputs take the dtype that the kernel got.
    """
    name = call.rpartition(".")[2] if ".ops." not in call else call.split(".")[3]
    data_at = (1 if name == "new_tensor" else 0) if name in _FROM_DATA else None
    try:
        args = _starting_at_zero(name, args)
        declarer = _Declarer(call, name, args, tensors_in((args, kwargs, result)), on_host, autocast)
        return {
            "call": call,
            "args": [declarer.declared(value, index == data_at) for index, value in enumerate(args)],
            "kwargs": {
                key: "$device" if key == "device" and value is not None else declarer.declared(value, key == "data")
                for key, value in kwargs.items()
                if key not in ("generator", "pin_memory", "requires_grad")
            },
        }
    except (_NotDeclarable, RuntimeError, TypeError, ValueError):
        return None


def _starting_at_zero(name: str, args: tuple[Any, ...]) -> tuple[Any, ...]:
    """Move a range that starts at a large number to zero. Rounding its two ends apart would change its length."""
    index = _RANGE_STARTS_AT.get(name)
    ends = args[index : index + 2] if index is not None else ()
    if index is None or len(ends) < 2 or not all(type(end) in (int, float) for end in ends) or abs(ends[0]) <= SMALL:
        return args
    return *args[:index], type(ends[0])(0), ends[1] - ends[0], *args[index + 2 :]


class _Declarer:
    """Declares the arguments of one call."""

    def __init__(
        self,
        call: str,
        name: str,
        args: tuple[Any, ...],
        tensors: list[torch.Tensor],
        on_host: Callable[[torch.Tensor], bool],
        autocast: torch.dtype | None,
    ) -> None:
        self._name = name
        self._on_host = on_host
        self._autocast = autocast
        self._is_positive = bool(_POSITIVE.fullmatch(name) or _ALSO_POSITIVE.fullmatch(name))
        self._longest = max((size for tensor in tensors if not tensor.is_nested for size in tensor.shape), default=0)
        self._takes_indices = _TAKES_INDICES.search(name) is not None
        self._indexed = None if _STARTS_WITH_INDICES.fullmatch(name) or not args else args[0]
        # A flat index reaches over a whole tensor, and so does an offset into its memory.
        if _TAKES_FLAT_INDICES.search(name):
            self._longest = max((tensor.numel() for tensor in tensors), default=0)
        is_sized = depends_on_sizes(call) or depends_on_sizes(name)
        self._exact_up_to = _LARGEST_SIZE if is_sized or "strided" in name else max(self._longest, SMALL)
        self._keeps_words = is_vendor_op(call) or not _TAKES_FREE_TEXT.search(call)

    def declared(self, value: Any, is_data: bool = False) -> Any:
        if isinstance(value, torch.Tensor):
            return self._tensor(value)
        if type(value).__name__ == "ndarray":
            return self._tensor(torch.as_tensor(value.copy()), "array", is_data)
        if isinstance(value, list | tuple) and self._name.startswith(("_foreach", "_fused", "_amp")):
            value = value[:MAX_FOREACH]
        is_long = isinstance(value, list | tuple | range) and len(value) > MAX_LIST
        if is_data and not isinstance(value, list | tuple | range | numbers.Number):
            raise _NotDeclarable  # such as a whole checkpoint's storage, which would be read a byte at a time
        if is_data or (is_long and not isinstance(value[0], torch.Tensor) and "split" not in self._name):
            return self._tensor(torch.as_tensor(value, device="cpu"), "list", is_data)
        if isinstance(value, list | tuple | range):
            items = [self.declared(item) for item in value]
            if type(value) is tuple and "item__" in self._name:
                return {"tuple": items}
            return items
        return self._constant(value)

    def _tensor(self, value: torch.Tensor, kind: str = "tensor", is_data: bool = False) -> dict[str, Any]:
        is_cast = value.is_floating_point() and value.dtype != torch.float64
        dtype = self._autocast if self._autocast and is_cast else value.dtype
        if not is_plain(value) or dtype_name(dtype) not in DTYPES or value.is_meta:
            raise _NotDeclarable
        spec: dict[str, Any] = {kind: list(value.shape), "dtype": dtype_name(dtype)}
        if is_inexact(dtype):
            spec["low"], spec["high"] = (0.1, 0.9) if self._is_positive else (-1.0, 1.0)
        elif value.numel() and type(value) in ORDINARY:
            spec["low"], spec["high"] = self._range_of(value, is_data)
        if kind != "tensor":
            return spec
        transposed = value.dim() > 1 and not value.is_contiguous() and value.transpose(-1, -2).is_contiguous()
        flags = {"grad": value.requires_grad, "host": self._on_host(value), "transposed": transposed}
        return spec | {key: flag for key, flag in flags.items() if flag or (key == "grad" and is_inexact(dtype))}

    def _range_of(self, value: torch.Tensor, is_data: bool) -> tuple[int, int]:
        """Return the range of an integer tensor. It is exact only for valid indices."""
        ordered = value if value.dtype.is_signed or value.dtype.itemsize == 1 else value.long()  # uint16 has no min
        low = int(ordered.min())
        high = int(ordered.max())
        may_index = self._takes_indices and not is_data and value is not self._indexed
        if may_index and -max(self._longest, SMALL) <= low and high <= self._longest:  # -100 marks an ignored label
            return low, high
        if value.dtype == torch.bool:
            return 0, 1
        return rounded_outward(low, high)

    def _number(self, value: complex) -> Any:
        if isinstance(value, int):
            return rounded_number(int(value), self._exact_up_to)
        if not isinstance(value, float):
            return {"number": str(complex(rounded_number(value.real), rounded_number(value.imag)))}
        if math.isfinite(value):
            return rounded_number(float(value))
        return {"number": str(value)}

    def _constant(self, value: Any) -> Any:
        if hasattr(value, "item") and getattr(value, "shape", None) == ():  # NumPy's scalars
            value = value.item()
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, int | float | complex):
            return self._number(value)
        if isinstance(value, str) and not value.startswith("$"):
            return value if self._keeps_words else ""
        if isinstance(value, torch.dtype) and dtype_name(value) in DTYPES:
            return {"dtype": dtype_name(value)}
        if isinstance(value, torch.memory_format) or value is torch.strided:
            return {"torch": str(value).removeprefix("torch.")}
        if isinstance(value, slice):
            ends = (value.start, value.stop, value.step)
            return {"slice": [None if part is None else self._constant(int(part)) for part in ends]}
        if value is Ellipsis:
            return {"ellipsis": True}
        if isinstance(value, torch.device):
            return "$device"
        raise _NotDeclarable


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


@functools.cache
def depends_on_sizes(op: str) -> bool:
    """Return whether a limit on this operator may test its sizes or its numbers. A test holds the claims to this."""
    return is_vendor_op(op) or _SIZE_LIMITED.search(op) is not None
