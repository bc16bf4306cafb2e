"""Where a tensor is, and where a call sends it. A CUDA or NPU device that is not here is played by the CPU."""

import functools
from typing import Any, NamedTuple

import torch

from opcheck.tracer.tags import Tags
from opcheck.worker import internals
from opcheck.worker.tensors import dtype_name

HOST = torch.device("cpu")
_CAST_METHODS = {
    name: getattr(torch, name)
    for name in ("bfloat16", "bool", "cdouble", "cfloat", "chalf", "double", "float", "half", "int", "long", "short")
} | {"byte": torch.uint8, "char": torch.int8}
CONVERSIONS = frozenset({"to", "cuda", "npu", "cpu", "type", "type_as", *_CAST_METHODS})
QUERIES = frozenset({"device", "is_cuda", "is_npu", "is_cpu", "get_device", "grad", "type"})


@functools.cache
def type_of(device: torch.device) -> str:
    """Cached, since torch builds the string anew each time, and every call asks."""
    return device.type


class Conversion(NamedTuple):
    """What `to` and its kin are asked for."""

    device: torch.device | None
    dtype: torch.dtype | None
    options: dict[str, Any]


class Devices:
    def __init__(self, tags: Tags) -> None:
        self._tags = tags
        self.real = internals.accelerator()
        self.played = tuple(kind for kind in ("cuda", "npu") if kind != self.real)
        self.npu_named = self.real == "npu"

    def where(self, tensor: torch.Tensor) -> torch.device:
        return (self._tags.of(tensor).device or HOST) if tensor.is_cpu else tensor.device

    def is_played(self, device: torch.device | None) -> bool:
        return device is not None and type_of(device) in self.played

    def name_npu(self) -> None:
        """Only once the program asks for an NPU, since torch cannot take the name back."""
        if not self.npu_named:
            self.npu_named = True
            internals.name_private_device("npu")

    def parse(self, value: Any) -> torch.device:
        if isinstance(value, str) and value.startswith("npu"):
            self.name_npu()
        if isinstance(value, int):
            return torch.device(self.real or ("npu" if self.npu_named else "cuda"), value)
        device = torch.device(value)
        return torch.device(device.type, 0) if self.is_played(device) and device.index is None else device

    def conversion(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Conversion:
        device, dtype = None, _CAST_METHODS.get(name)
        named = [kwargs[key] for key in ("device", "dtype", "other", "tensor") if key in kwargs]
        for value in (*args[1:], *named):
            if isinstance(value, torch.Tensor):
                device, dtype = self.where(value), value.dtype
            elif isinstance(value, torch.dtype):
                dtype = value
            elif name == "type" and value is not None and not isinstance(value, bool):
                device, dtype = self.legacy_type(value)
            elif isinstance(value, str | torch.device) or type(value) is int:
                device = self.parse(f"{name}:{value}" if name != "to" and isinstance(value, int) else value)
        if name in ("cuda", "npu", "cpu") and (device is None or device.type != name):
            device = self.parse(name)
        return Conversion(device, dtype, {key: kwargs[key] for key in ("copy", "memory_format") if key in kwargs})

    def legacy_type(self, kind: Any) -> tuple[torch.device, torch.dtype]:
        """For torch.cuda.FloatTensor and its kin, as a class or by name."""
        module, _, name = (kind if isinstance(kind, str) else f"{kind.__module__}.{kind.__name__}").rpartition(".")
        return self.parse(module.rpartition(".")[2] if "." in module else "cpu"), getattr(torch, name).dtype

    def answer(self, name: str, tensor: torch.Tensor, real: Any) -> Any:
        """A question about a tensor's place, as the played device would answer it."""
        tag = self._tags.of(tensor)
        if name == "grad":
            if real is not None and self._tags.of(real).device != tag.device:
                self._tags.put(real, tag)
            return real
        if tag.device is None:
            return real
        if name == "type":
            return real.replace("torch.", f"torch.{tag.device.type}.")
        answers = {"device": tag.device, "get_device": tag.device.index}
        return answers.get(name, name == f"is_{type_of(tag.device)}")


def conversion_row(source: torch.Tensor, result: torch.Tensor, moved: bool, names_device: bool) -> str:
    """An NPU narrows a cast to float64 only when it names no device, so with one it counts as a move."""
    if moved or source.dtype == result.dtype or (names_device and result.dtype == torch.float64):
        return "to"
    return f"to.{dtype_name(result.dtype)}"
