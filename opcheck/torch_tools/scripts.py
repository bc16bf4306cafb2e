"""The private parts of TorchScript. Its calls and its files are handled in C++, where no mode reaches."""

from __future__ import annotations

import re
from typing import Any, Callable, ContextManager

import torch

_C: Any = torch._C
_CLASSES = "__torch__.torch.classes."  # those that are written in C++
_MOVES = re.compile(r"aten::(to|type_as|cuda|cpu|_to_copy)\(")


def is_jit_tracing() -> bool:
    """Return whether `torch.jit.trace` is running."""
    return bool(_C._is_tracing())


def without_jit_fusion() -> ContextManager[Any]:
    """Return a context in which TorchScript runs each kernel by itself."""
    from torch.jit._fuser import optimized_execution

    return optimized_execution(False)


def wrap_script_saving(wrap: Callable[[Any, str, Any], None], around: Callable[..., Any]) -> None:
    """Have `around(original, module, *args, _extra_files=...)` run as a TorchScript module is saved."""
    for name in ("save", "save_to_buffer"):
        wrap(_C.ScriptModule, name, around)


def tensors_of_script(module: Any) -> list[torch.Tensor]:
    """Return the parameters and buffers of a TorchScript module, as C++ holds it."""
    tensors = [tensor for kind in (_C.ParameterDict, _C.BufferDict) for _, tensor in kind(module).items()]
    return tensors + [tensor for _, child in _C.ModuleDict(module).items() for tensor in tensors_of_script(child)]


def own_tensors(function: Any) -> list[torch.Tensor]:
    """Return the parameters and buffers of the module that a TorchScript method belongs to."""
    is_module_method = isinstance(function, _C.ScriptMethod) and not function.owner._type().qualified_name().startswith(
        _CLASSES
    )
    return tensors_of_script(function.owner) if is_module_method else []


def moves_tensors(function: Any) -> bool:
    """Return whether TorchScript code may move a tensor to another device."""
    return _MOVES.search(str(function.inlined_graph)) is not None


def wrap_script_calls(wrap: Callable[[Any, str, Any], None], around: Callable[..., Any]) -> None:
    """Have `around(original, function, *args, **kwargs)` run for each call of TorchScript."""
    for kind in (_C.ScriptFunction, _C.ScriptMethod):
        wrap(kind, "__call__", around)
