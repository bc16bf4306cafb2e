"""The one module that touches torch._C and torch.utils._*.

Which ATen kernels a call reaches, what the dispatcher holds for them, and which autograd node is running
have no public API.
"""

from __future__ import annotations

import contextlib
from typing import Any, Callable, ContextManager

import torch

Handler = Callable[[Any, Any, Any], Any]
_C: Any = torch._C


def kernel_mode(handler: Handler) -> Any:
    """A context in which `handler(kernel, args, kwargs)` runs in place of each ATen call."""
    from torch.utils._python_dispatch import TorchDispatchMode

    class Mode(TorchDispatchMode):
        supports_higher_order_operators = True

        @classmethod
        def _should_skip_dynamo(cls) -> bool:
            return False  # True would import the compiler, which takes seconds

        def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            return handler(func, args, kwargs or {})

    return Mode()


def kernel_name(kernel: Any) -> str:
    """`add.Tensor`, or `abs` for a default overload; outside ATen, `torchvision::nms`."""
    schema = getattr(kernel, "_schema", None)
    if schema is None:
        return f"higher_order::{kernel.__name__}"
    return f"{schema.name}.{schema.overload_name}".replace("aten::", "", 1).rstrip(".")


def is_view(kernel: Any) -> bool:
    return bool(getattr(kernel, "is_view", False))


def aten_overloads() -> list[str]:
    return sorted(name[len("aten::") :] for name in _C._dispatch_get_all_op_names() if name.startswith("aten::"))


def has_kernel(name: str, key: str) -> bool:
    return bool(_C._dispatch_has_kernel_for_dispatch_key(f"aten::{name}", key))


def signature(kernel: Any) -> list[tuple[str, str]]:
    """The arguments without `out`, which a functional overload and its `.out` form have in common."""
    return [(argument.name, str(argument.type)) for argument in kernel._schema.arguments if not argument.is_out]


def call_composite(kernel: Any, key: str, args: Any, kwargs: Any) -> Any:
    return kernel._op_dk(getattr(_C.DispatchKey, key), *args, **kwargs)


def is_plain(tensor: torch.Tensor) -> bool:
    """Dense, with a storage that strides index."""
    return tensor.layout == torch.strided and not tensor.is_quantized and not tensor.is_nested


def storage_id(tensor: torch.Tensor) -> int:
    return int((tensor.untyped_storage() if hasattr(tensor, "untyped_storage") else tensor.storage())._cdata)


def running_node() -> Any:
    """The autograd node whose backward is running on this thread, if any."""
    return _C._current_autograd_node()


def without_function_modes() -> ContextManager[Any]:
    return _C.DisableTorchFunction()  # type: ignore[no-any-return]


def function_modes() -> list[Any]:
    return [_C._get_function_stack_at(index) for index in range(_C._len_torch_function_stack())]


def accelerator() -> str | None:
    """The type of the accelerator that this process can really use."""
    for kind in ("cuda", _C._get_privateuse1_backend_name(), "xpu", "mps"):
        with contextlib.suppress(AttributeError, RuntimeError):
            if getattr(torch.backends if kind == "mps" else torch, kind).is_available():
                return str(kind)
    return None


def name_private_device(name: str, module: Any) -> None:
    """Make `torch.device(name)` parse, with no backend behind it."""
    torch.utils.rename_privateuse1_backend(name)
    setattr(torch, name, module)
