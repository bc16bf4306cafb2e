"""The private parts of torch's dispatcher, which workers and the tracer share.

Which ATen kernels a call reaches, and what the dispatcher holds for them, have no public API.
"""

from __future__ import annotations

from typing import Any, Callable

import torch

KernelHandler = Callable[[Any, Any, Any], Any]
_C: Any = torch._C


def kernel_mode(handler: KernelHandler, unwraps: bool = False) -> Any:
    """Return a context in which `handler(kernel, args, kwargs)` runs in place of each ATen call.

    With `unwraps`, a tensor that wraps others (a DTensor) acts first, and the handler gets the calls on its parts.
    """
    from torch.utils._python_dispatch import TorchDispatchMode

    class Mode(TorchDispatchMode):
        supports_higher_order_operators = True

        @classmethod
        def _should_skip_dynamo(cls) -> bool:
            return False  # True would import the compiler, which takes seconds

        def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            if types and unwraps and any(hasattr(kind, "__tensor_flatten__") for kind in types):
                return NotImplemented
            return handler(func, args, kwargs or {})

    return Mode()  # type: ignore[no-untyped-call]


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


def is_only_composite(name: str, key: str = "CompositeImplicitAutograd") -> bool:
    return (
        "::" not in name
        and _C._dispatch_has_kernel(f"aten::{name}")
        and has_kernel(name, key)
        and not has_kernel(name, "CPU")
    )


def signature(kernel: Any) -> list[tuple[str, str]]:
    """The arguments without `out`, which a functional overload and its `.out` form have in common."""
    return [(argument.name, str(argument.type)) for argument in kernel._schema.arguments if not argument.is_out]


def has_out(kernel: Any) -> bool:
    return any(argument.is_out for argument in kernel._schema.arguments)


def computes(kernel: Any) -> bool:
    """It makes or changes a tensor, unlike `size` or a view."""
    schema = kernel._schema
    if schema.name.endswith(("_grad", "_grad_", "::set_", "detach_", "record_stream")):
        return False
    return schema.is_mutable or (not is_view(kernel) and any("Tensor" in str(result.type) for result in schema.returns))


def call_composite(kernel: Any, key: str, args: Any, kwargs: Any) -> Any:
    return kernel._op_dk(getattr(_C.DispatchKey, key), *args, **kwargs)


def call_for_backend(kernel: Any, key: str, args: Any, kwargs: Any) -> Any:
    """Call the kernel that a backend would run, whatever modes are on. They stay on inside it."""
    backend = getattr(_C.DispatchKey, "CPU" if key.startswith("Composite") else key)
    return kernel.redispatch(_C.DispatchKeySet(backend), *args, **kwargs)


def backends_of(kernel: Any) -> tuple[str, ...]:
    """Return the dispatch keys for which an operator has a kernel of its own, among those that matter here."""
    keys = ("CPU", "CUDA", "MPS", "PrivateUse1", "CompositeExplicitAutograd", "CompositeImplicitAutograd")
    return tuple(key for key in keys if _C._dispatch_has_kernel_for_dispatch_key(kernel.name(), key))


def is_written_in_python(kernel: Any, key: str) -> bool:
    namespace, _, name = kernel.name().partition("::")
    return f"{namespace}/{name}/{key}" in torch.library._impls


def schema_of(kernel: Any) -> Any:
    return kernel._schema


def parse_schema(text: str) -> Any:
    return _C.parse_schema(text)


def is_plain(tensor: torch.Tensor) -> bool:
    """Dense, with a storage that strides index."""
    return tensor.layout == torch.strided and not tensor.is_quantized and not tensor.is_nested


def storage_id(tensor: torch.Tensor) -> int:
    return int((tensor.untyped_storage() if hasattr(tensor, "untyped_storage") else tensor.storage())._cdata)
