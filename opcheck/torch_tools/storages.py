"""The private parts of torch that tell one tensor's memory from another's. Storages have no public identity."""

from __future__ import annotations

import contextlib
import operator
from typing import Any, Callable

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from opcheck.torch_tools.modes import without_function_modes, without_kernel_modes

_C: Any = torch._C
# The tracer calls these for every tensor, so they are torch's own functions, with nothing around them.
dense_storage = _C._TensorBase.untyped_storage
address_of = operator.attrgetter("_cdata")  # of an untyped storage
pin_address = torch.UntypedStorage._weak_ref  # it keeps the address, and not the memory, until it is unpinned
unpin_address: Any = torch.UntypedStorage._free_weak_ref
is_freed = torch.UntypedStorage._expired  # by a pinned address
live_storage = torch.UntypedStorage._new_with_weak_ptr  # by a pinned address; it gives None if that is freed
ORDINARY = (torch.Tensor, torch.nn.Parameter)


def wrap_dlpack_import(wrap: Callable[..., None], around: Callable[..., Any]) -> None:
    """Have `around(original, capsule)` called for each tensor that comes in through DLPack."""
    wrap(_C, "_from_dlpack", around, torch.utils.dlpack)  # older releases import it by name


def wrap_wrapper_creation(wrap: Callable[..., None], around: Callable[..., Any]) -> None:
    """Have `around(original, *args, device=..., **kwargs)` make each tensor that only wraps others."""
    wrap(torch.Tensor, "_make_wrapper_subclass", around)


def storage_of(tensor: torch.Tensor) -> Any:
    """Return a tensor's storage, or None. A tensor that wraps others, or a sparse one, gives that of its values."""
    if type(tensor) not in ORDINARY and hasattr(tensor, "__tensor_flatten__"):
        with contextlib.suppress(AttributeError):  # it is still being built
            return storage_of(getattr(tensor, tensor.__tensor_flatten__()[0][0]))
    if _C._functorch.is_functorch_wrapped_tensor(tensor):
        return storage_of(_C._functorch.get_unwrapped(tensor))
    try:
        return _C._TensorBase.untyped_storage(tensor)
    except RuntimeError:
        pass
    with contextlib.suppress(RuntimeError), without_function_modes(), without_kernel_modes(), torch.no_grad():
        return _C._TensorBase.untyped_storage(tensor._values() if tensor.is_sparse else tensor.values())
    return None


def dense_values(tensor: torch.Tensor) -> torch.Tensor | None:
    """Return the ordinary tensor that holds a tensor's values, or None if none can be read. Modes must be off."""
    if type(tensor) not in ORDINARY:
        if hasattr(tensor, "__tensor_flatten__"):
            inner = getattr(tensor, next(iter(tensor.__tensor_flatten__()[0]), ""), None)
            if isinstance(inner, torch.Tensor):
                return dense_values(inner)
            return None
        if _C._dispatch_keys(tensor).has(_C.DispatchKey.Python):
            return None
    if tensor.is_sparse:
        return dense_values(tensor.coalesce()._values())
    is_packed = tensor.is_quantized or str(tensor.dtype).endswith(("_x2", "complex32")) or "bits" in str(tensor.dtype)
    is_odd = tensor.is_meta or tensor.is_nested or is_packed or _C._functorch.is_functorch_wrapped_tensor(tensor)
    if is_odd or tensor.layout is not torch.strided:
        return None
    return tensor


def storage_address(tensor: torch.Tensor) -> int:
    """Return the number that identifies a tensor's storage, or 0 if it has none."""
    storage = storage_of(tensor)
    return 0 if storage is None else int(storage._cdata)


def share_memory(first: torch.Tensor, other: torch.Tensor) -> bool:
    """Return whether two tensors have the same storage."""
    return storage_address(first) == storage_address(other)


def new_storages(outputs: list[torch.Tensor], inputs: list[torch.Tensor]) -> list[Any]:
    """Return weak references to the outputs' storages that no input shares."""
    old = set(map(storage_address, inputs))
    storages = (storage_of(output) for output in outputs)
    return [weak_storage(storage) for storage in storages if storage is not None and storage._cdata not in old]


def untyped(storage: Any) -> Any:
    """Return the untyped storage under a typed one."""
    return getattr(storage, "_untyped_storage", storage)


def weak_storage(storage: Any) -> Any:
    """Return a weak reference to a storage. It has the address as `cdata`, and `expired()`."""
    return StorageWeakRef(getattr(storage, "_untyped_storage", storage))
