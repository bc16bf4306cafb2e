"""Calls that a card would run and the CPU refuses, such as a half-precision FFT, or runs far too slowly."""

import contextlib
import re
from enum import Enum
from typing import Any

import torch

from opcheck.torch_tools.tensors import map_leaves, tensors_in
from opcheck.tracer.card.shapes import by_shape
from opcheck.tracer.card.sync_norm import SYNC_NORM_KERNELS
from opcheck.tracer.handover import hand_over

_REFUSAL = re.compile(r"not implemented for '|Unsupported dtype|Low precision dtypes|FFT doesn't support tensors")
_NO_CPU_KERNEL = re.compile(r"arguments from the '\w*CPU' backend|is not (implemented|supported) on (the )?CPU")
_WHOLE_REFUSAL = re.compile(r"Could not run '.*' backend|(\"[\w.]+\" )?not implemented for '\w*'")
_HALVES = {torch.float16: torch.float32, torch.bfloat16: torch.float32, torch.complex32: torch.complex64}
_REAL_AND_COMPLEX_HALF = {torch.float32: torch.float16, torch.complex64: torch.complex32}  # an FFT goes between them
_ATTENTION = "_scaled_dot_product_flash_attention_for_cpu"
_PRODUCTS = (
    "mm",
    "addmm",
    "bmm",
    "baddbmm",
    "convolution",
    "convolution_backward",
    _ATTENTION,
    f"{_ATTENTION}_backward",
)
WITH_OUT_DTYPE = frozenset(f"{name}.{form}" for name in _PRODUCTS[:4] for form in ("dtype", "dtype_out"))


class Help(Enum):
    """How a result was got, if the kernel could not run as it is."""

    IN_FLOAT32 = "in float32"
    BY_FORMULA = "by formula"
    BY_SHAPE = "by shape"


def run_on_the_cpu(kernel: Any, name: str, args: Any, kwargs: Any) -> tuple[Any, Help | None]:
    """Return a kernel's result for an emulated card, and the help that it needed."""
    if name in SYNC_NORM_KERNELS:
        return SYNC_NORM_KERNELS[name](*args), Help.BY_FORMULA
    if name in WITH_OUT_DTYPE:
        return product_with_out_dtype(name, args, kwargs), Help.IN_FLOAT32
    if is_slow_in_half(name, args):
        return product_in_float32(kernel, name, args, kwargs), Help.IN_FLOAT32
    try:
        return hand_over(kernel, *args, **kwargs), None
    except RuntimeError as error:
        if not is_refused_on_cpu(error):
            raise
        if lacking := lacking_dtype(name, error, tensors_in(args)):
            return in_float32(kernel, name.partition(".")[0], args, kwargs, lacking), Help.IN_FLOAT32
        with contextlib.suppress(RuntimeError):
            return by_shape(kernel, args, kwargs), Help.BY_SHAPE
        raise


def is_refused_on_cpu(error: BaseException) -> bool:
    """Return whether an error says that the CPU lacks a kernel."""
    return bool(_REFUSAL.search(str(error)) or _NO_CPU_KERNEL.search(str(error)))


def refusal_in(message: str) -> str:
    """Return the words with which an error says that the CPU lacks a kernel, without any of the program's data."""
    found = _WHOLE_REFUSAL.search(message)
    return found[0] if found else ""


def is_slow_in_half(name: str, args: Any) -> bool:
    """Return whether this is a half-precision product of more than one row. Most CPUs are very slow at those."""
    if name not in _PRODUCTS or args[0].dtype not in (torch.float16, torch.bfloat16):
        return False
    if any(tensor.dtype != args[0].dtype for tensor in tensors_in(args[:3])):  # a mistake, which must still fail
        return False
    return not name.endswith("mm") or args[-2].shape[-2] > 1


def product_in_float32(kernel: Any, name: str, args: Any, kwargs: Any) -> Any:
    """Return a product that is summed in float32 and rounded once, as a card computes it."""
    if name != _ATTENTION:
        return in_float32(kernel, name, args, kwargs, args[0].dtype)
    output, normaliser = hand_over(kernel, *_widened(args, args[0].dtype), **_widened(kwargs, args[0].dtype))
    return output.to(args[0].dtype), normaliser


def product_with_out_dtype(name: str, args: Any, kwargs: Any) -> torch.Tensor:
    """Return `torch.mm(a, b, out_dtype=...)` or a similar product. The CPU has no kernel for these."""
    options = {key: value for key, value in kwargs.items() if key != "out"}
    product = getattr(torch, name.partition(".")[0])
    result: torch.Tensor = hand_over(product, *(x.float() for x in args[:-1]), **options)
    if "out" in kwargs:
        out: torch.Tensor = kwargs["out"]
        return out.resize_(result.shape).copy_(result)
    return result.to(args[-1])


def _widened(arguments: Any, dtype: torch.dtype) -> Any:
    wide = _HALVES.get(dtype, torch.float32)
    return map_leaves(lambda x: x.to(wide) if isinstance(x, torch.Tensor) and x.dtype == dtype else x, arguments)


def lacking_dtype(name: str, error: Exception, inputs: list[torch.Tensor]) -> torch.dtype | None:
    """Return the dtype that only the CPU lacks, or None if a card would give this error too."""
    dtypes = (tensor.dtype for tensor in inputs if tensor.dtype in _HALVES or name == "histc")
    return next(dtypes, None) if _REFUSAL.search(str(error)) else None


def in_float32(function: Any, name: str, args: Any, kwargs: Any, dtype: torch.dtype) -> Any:
    """Return a call's result, computed in float32 in place of a dtype that the CPU lacks."""
    narrower = _REAL_AND_COMPLEX_HALF if dtype in _REAL_AND_COMPLEX_HALF.values() else {torch.float32: dtype}

    def narrow(value: Any) -> Any:
        if isinstance(value, torch.Tensor) and value.dtype in narrower:
            return value.to(narrower[value.dtype])
        return value

    wide_args = _widened(args, dtype)
    result = hand_over(function, *wide_args, **_widened(kwargs, dtype))
    if name.endswith("_") and not name.endswith("__"):
        for original, changed in zip(tensors_in(args[:1]), tensors_in(wide_args[:1]), strict=True):
            original.copy_(changed)
        return args[0]
    if isinstance(result, tuple):
        return type(result)([narrow(item) for item in result])
    return narrow(result)
