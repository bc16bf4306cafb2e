"""Moves and casts, and questions about where a tensor is, as the emulated machine answers them."""

from typing import Any, NamedTuple

import torch

from opcheck.torch_tools.tensors import dtype_name, map_leaves
from opcheck.tracer.emulate.machine import HOST, Machine, type_of

_CAST_METHODS = {
    name: getattr(torch, name)
    for name in ("bfloat16", "bool", "cdouble", "cfloat", "chalf", "double", "float", "half", "int", "long", "short")
} | {"byte": torch.uint8, "char": torch.int8}
_MOVE_METHODS = ("cuda", "npu", "cpu")
CONVERSIONS = frozenset({"to", "type", "type_as", *_MOVE_METHODS, *_CAST_METHODS})
QUERIES = frozenset({"device", "is_cuda", "is_npu", "is_mps", "is_cpu", "get_device", "grad", "type"})


class Conversion(NamedTuple):
    """What `to` and its kin are asked for."""

    device: torch.device | None
    dtype: torch.dtype | None
    options: dict[str, Any]


def conversion(machine: Machine, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Conversion:
    """Return what a call of `to`, `cuda`, `half`, `type` or the like asks for."""
    device, dtype = None, _CAST_METHODS.get(name)
    named = [kwargs[key] for key in ("device", "dtype", "other", "tensor") if key in kwargs]
    for value in (*args[1:], *named):
        if isinstance(value, torch.Tensor):
            device, dtype = machine.where(value), value.dtype
        elif isinstance(value, torch.dtype):
            dtype = value
        elif name == "type" and value is not None and not isinstance(value, bool):
            device, dtype = legacy_type(machine, value)
        elif isinstance(value, str | torch.device) or type(value) is int:
            device = machine.parse(value)
    if name in _MOVE_METHODS:
        moved = HOST if name == "cpu" else machine.parse(name, f"Tensor.{name}")
        device = device or moved
    return Conversion(device, dtype, {key: kwargs[key] for key in ("copy", "memory_format") if key in kwargs})


def legacy_type(machine: Machine, kind: Any) -> tuple[torch.device, torch.dtype]:
    """Return the device and dtype of torch.cuda.FloatTensor or its kin, given as a class or by name."""
    module, _, name = (kind if isinstance(kind, str) else f"{kind.__module__}.{kind.__name__}").rpartition(".")
    return machine.parse(module.rpartition(".")[2] if "." in module else "cpu"), getattr(torch, name).dtype


def answer(machine: Machine, name: str, tensor: torch.Tensor, real: Any) -> Any:
    """Return the answer to a question such as `is_cuda`. `real` is what torch itself says."""
    if name == "grad":
        if real is not None and machine.tags.of(real).device != (tag := machine.tags.of(tensor)).device:
            machine.tags.put(real, tag)
        return real
    device = machine.where(tensor)
    if name == "device":
        return device
    kind = type_of(device)
    if kind != machine.shown:
        return real
    if name == "type":
        return f"torch.{kind}.{real.rpartition('.')[2]}"
    if name == "is_cuda":  # transfer_to_npu makes it another name for is_npu
        return kind == "cuda" or (kind == "npu" and machine.porting != "native")
    return device.index if name == "get_device" else name == f"is_{kind}"


def conversion_row(source: torch.Tensor, result: torch.Tensor, moved: bool, names_device: bool) -> str:
    """Return a conversion's operator. An NPU narrows a cast to float64 only if it names no device."""
    if moved or source.dtype == result.dtype or (names_device and result.dtype == torch.float64):
        return "to"
    return f"to.{dtype_name(result.dtype)}"


def moved_to(arguments: Any, device: Any) -> Any:
    """Return a call's arguments with each tensor moved to a device."""
    return map_leaves(lambda value: value.to(device) if isinstance(value, torch.Tensor) else value, arguments)
