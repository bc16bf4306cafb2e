"""Finding, copying, casting and moving the tensors in a call's arguments."""

from __future__ import annotations

from typing import Any, Callable

import torch

from opcheck.torch_tools.internals import is_plain, storage_id


def dtype_name(dtype: torch.dtype) -> str:
    """Return `float32` for `torch.float32`."""
    return str(dtype)[len("torch.") :]


def is_inexact(dtype: torch.dtype) -> bool:
    """Return whether a dtype is floating or complex."""
    return dtype.is_floating_point or dtype.is_complex


def tensors_in(value: Any) -> list[torch.Tensor]:
    """Return the tensors in a value, at any depth of lists, tuples and dicts."""
    if isinstance(value, torch.Tensor):
        return [value]
    found = []
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, (list, tuple)) else ():
        if isinstance(item, torch.Tensor):
            found.append(item)
        elif isinstance(item, (list, tuple, dict)):
            found += tensors_in(item)
    return found


def kernel_dtype(name: str, args: Any, result: Any) -> torch.dtype | None:
    """Return the dtype that a kernel computes in: its first input's, or a factory's output's."""
    first = args[0] if args else None
    if isinstance(first, torch.Tensor) and not name.startswith(("where", "new_")) and "_like" not in name:
        return first.dtype
    return next((tensor.dtype for tensor in (*tensors_in(result), *tensors_in(args))), None)


def map_leaves(change: Callable[[Any], Any], value: Any) -> Any:
    """Return a value with `change` applied to each item in its lists, tuples and dicts."""
    kind = type(value)
    if kind is tuple or kind is list:
        return kind([map_leaves(change, item) for item in value])
    if kind is dict:
        return {key: map_leaves(change, item) for key, item in value.items()}
    return change(value)


def cast(tensor: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """Return a copy of a tensor in any dtype, quantized ones included."""
    if tensor.is_quantized:
        tensor = tensor.dequantize()
    if dtype_name(dtype).startswith("q"):
        return torch.quantize_per_tensor(tensor.float(), 1.0 if dtype_name(dtype) == "quint4x2" else 0.125, 0, dtype)
    if tensor.is_floating_point() and dtype_name(dtype).startswith("uint"):
        tensor = tensor.double().abs()  # a negative value would become a huge count or degree
    return (tensor.real if tensor.is_complex() and not dtype.is_complex else tensor).to(dtype, copy=True)


class Copier:
    """Copies tensors through `convert`, keeping their strides, their offsets and which of them share memory."""

    def __init__(self, convert: Callable[[torch.Tensor], torch.Tensor]) -> None:
        self._convert = convert
        self._storages: dict[tuple[int, torch.dtype], torch.Tensor] = {}

    def __call__(self, tensor: torch.Tensor) -> torch.Tensor:
        if tensor.requires_grad:
            copy = self(tensor.detach())
            return copy.requires_grad_() if is_inexact(copy.dtype) else copy
        if not is_plain(tensor) or tensor.numel() == 0 or tensor.is_neg():
            return self._convert(tensor)
        if tensor.is_conj():
            return self(tensor.conj()).conj()
        key = (storage_id(tensor), tensor.dtype)
        size = _storage_elements(tensor)
        whole = size == tensor.numel() and tensor.is_contiguous()
        if key not in self._storages:
            self._storages[key] = self._convert(tensor if whole else tensor.as_strided((size,), (1,), 0))
            if whole:
                return self._storages[key]
        if self._storages[key].is_quantized:
            return self._convert(tensor)
        return self._storages[key].as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


def _storage_elements(tensor: torch.Tensor) -> int:
    if hasattr(tensor, "untyped_storage"):
        return tensor.untyped_storage().nbytes() // tensor.element_size()
    return int(tensor.storage().size())
