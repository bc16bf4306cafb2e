"""Quicker ways into opcheck's function mode. torch's own way costs more than a view does, and it is private."""

from __future__ import annotations

import functools
import sys
from types import MethodType
from typing import Any, Callable

import torch
from torch import Tensor

_C: Any = torch._C
_is_mode_on, _count_modes = _C._is_torch_function_mode_enabled, _C._len_torch_function_stack
_pop_mode, _push_mode = _C._pop_torch_function_stack, _C._push_on_torch_function_stack
_without_modes = _C.DisableTorchFunction
_MODULES_IN_PYTHON = ("torch._tensor", "torch.functional", "torch.nn.functional")
_COMMON_METHODS = ("view", "transpose", "reshape", "contiguous", "unsqueeze", "expand", "permute")


def install(patch: Callable[[Any, str, Any], None]) -> None:
    """Have the most common calls skip torch's search for overrides. With another mode on top, they do not."""
    for module in _MODULES_IN_PYTHON:
        patch(sys.modules[module], "handle_torch_function", _handle_torch_function)
    quicker: dict[str, Any] = {name: _Method(getattr(Tensor, name), _straight_to_our_mode) for name in _COMMON_METHODS}
    quicker.update(size=_Method(Tensor.size, _past_our_mode), shape=_Shape(Tensor.shape))
    for name in quicker.keys() - vars(Tensor):  # one that the program has replaced may do anything
        patch(Tensor, name, quicker[name])


def _handle_torch_function(public_api: Any, relevant_args: Any, *args: Any, **kwargs: Any) -> Any:
    if _is_mode_on():
        mode = _pop_mode()
        try:
            if getattr(mode, "is_ours", False):
                return mode.__torch_function__(public_api, (), args, kwargs, 2)
        finally:
            _push_mode(mode)
    return torch.overrides.handle_torch_function(public_api, relevant_args, *args, **kwargs)


def _straight_to_our_mode(method: Any) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        if _is_mode_on():
            mode = _pop_mode()
            try:
                if getattr(mode, "is_ours", False):
                    return mode.__torch_function__(method, (), args, kwargs, 2)
            finally:
                _push_mode(mode)
        return method(*args, **kwargs)

    return call


def _past_our_mode(method: Any) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        if _count_modes() == 1 and not kwargs and (len(args) == 1 or type(args[1]) is int):
            with _without_modes():
                return method(*args)
        return method(*args, **kwargs)

    return call


class _Method:
    """Stands for a method on plain tensors alone. The class still gives torch's own, which overrides compare with."""

    def __init__(self, real: Any, quicken: Callable[[Any], Callable[..., Any]]) -> None:
        self._real, self._quick = real, functools.wraps(real)(quicken(real))

    def __get__(self, tensor: Any, owner: Any = None) -> Any:
        return MethodType(self._quick, tensor) if type(tensor) is Tensor else self._real.__get__(tensor, owner)


class _Shape:
    """Stands for `shape` as `_Method` does for a method."""

    def __init__(self, real: Any) -> None:
        self._real, self._read = real, real.__get__

    def __get__(self, tensor: Any, owner: Any = None) -> Any:
        if type(tensor) is Tensor and _count_modes() == 1:
            with _without_modes():
                return self._read(tensor)
        return self._read(tensor, owner)

    def __set__(self, tensor: Any, value: Any) -> None:
        self._real.__set__(tensor, value)
