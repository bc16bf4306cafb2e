"""The private parts of TorchScript. Its calls and its files are handled in C++, where no mode reaches."""

from __future__ import annotations

from typing import Any, Callable, ContextManager

import torch

_C: Any = torch._C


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
    wrapped = torch.jit._recursive.wrap_cpp_module(module)
    return [*wrapped.parameters(), *wrapped.buffers()]


def wrap_script_calls(wrap: Callable[[Any, str, Any], None], around: Callable[..., Any]) -> None:
    """Have `around(original, function, *args, **kwargs)` run for each call of TorchScript."""
    for kind in (_C.ScriptFunction, _C.ScriptMethod):
        wrap(kind, "__call__", around)
