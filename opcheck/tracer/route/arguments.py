"""What must stay the same in a call's arguments for the call to be a repeat."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter

from opcheck.torch_tools.storages import dense_storage
from opcheck.torch_tools.tensors import tensors_in
from opcheck.tracer.card.tags import Tag

_BY_VALUE = frozenset({bool, str, type(None), torch.dtype, torch.device, torch.memory_format, type(Ellipsis)})
# These choose kernels, as the order of a norm or a dropout of zero does. Of any other number, only the sign matters.
_CHOOSING_NUMBERS = frozenset({-math.inf, -2, -1, 0, 1, 2, math.inf})
_SEQUENCES = frozenset({list, tuple, torch.Size})
_MAX_ITEMS = 16  # in a list of arguments


def describe(
    values: Any, parts: list[Any], addresses: list[int], tag_at: Callable[[int], Tag | None], in_autograd: bool
) -> bool:
    """Add what matters of each argument to `parts`. Return False if one rules the shortcut out.

    The address of each tensor's storage goes into `addresses`. A tensor with no storage raises RuntimeError.
    """
    for value in values:
        kind = type(value)
        if kind is Tensor or kind is Parameter:
            if in_autograd and value.requires_grad:
                return False
            address = dense_storage(value)._cdata
            addresses.append(address)
            parts += value.dtype, value.ndim, value.is_nested, tag_at(address) or value.is_cpu
        elif kind is int or kind is float:
            if value in _CHOOSING_NUMBERS:
                parts += kind, value
            else:
                parts += kind, "+" if value > 0 else "-"
        elif kind in _BY_VALUE:
            parts.append(value)
        elif kind is slice:
            parts.append(kind)
        elif kind in _SEQUENCES and len(value) <= _MAX_ITEMS:
            parts.append(len(value))
            if not describe(value, parts, addresses, tag_at, in_autograd):
                return False
        else:
            return False
    return True


def small_sizes(values: Any) -> list[int]:
    """Return the sizes of the tensors among these values, with 2 for each that is larger."""
    return [min(size, 2) for tensor in tensors_in(values) if not tensor.is_nested for size in tensor.shape]


def exact_form(value: Any) -> Any:
    """Return the sizes, strides and numbers that `describe` leaves out of the arguments that it has accepted."""
    if isinstance(value, Tensor):
        return None if value.is_nested else (value.shape, value.stride())
    if isinstance(value, list | tuple):
        return tuple(map(exact_form, value))
    return repr(value) if isinstance(value, slice | float) else value  # a slice has no hash, and NaN equals nothing
