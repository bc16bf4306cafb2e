"""Calls that a card would run and the CPU refuses, such as a half-precision FFT or an integer `histc`."""

import re
from typing import Any

import torch

from opcheck.worker.tensors import map_leaves, tensors_in

_REFUSAL = re.compile(r"not implemented for '|Unsupported dtype|Low precision dtypes")
_HALVES = {torch.float16: torch.float32, torch.bfloat16: torch.float32, torch.complex32: torch.complex64}


def lacking_dtype(name: str, error: Exception, inputs: list[torch.Tensor]) -> torch.dtype | None:
    """The dtype that only the CPU lacks. For any other error, the program would have failed on a card too."""
    dtypes = (tensor.dtype for tensor in inputs if tensor.dtype in _HALVES or name == "histc")
    return next(dtypes, None) if _REFUSAL.search(str(error)) else None


def in_float32(function: Any, name: str, args: Any, kwargs: Any, dtype: torch.dtype) -> Any:
    wide = _HALVES.get(dtype, torch.float32)

    def widen(value: Any) -> Any:
        return value.to(wide) if isinstance(value, torch.Tensor) and value.dtype == dtype else value

    def narrow(value: Any) -> Any:
        return value.to(dtype) if isinstance(value, torch.Tensor) and value.dtype == wide else value

    wide_args = map_leaves(widen, args)
    result = function(*wide_args, **map_leaves(widen, kwargs))
    if name.endswith("_") and not name.endswith("__"):
        for original, changed in zip(tensors_in(args[:1]), tensors_in(wide_args[:1]), strict=True):
            original.copy_(changed)
        return args[0]
    return type(result)([narrow(item) for item in result]) if isinstance(result, tuple) else narrow(result)
