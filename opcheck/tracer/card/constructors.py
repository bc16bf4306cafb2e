"""The old ways to make a tensor, such as `torch.Tensor(2)` or `FloatTensor([1.0])`. No function mode sees them."""

import contextlib
from typing import Any

import torch

from opcheck.core.dtypes import DTYPES
from opcheck.torch_tools import modes
from opcheck.tracer.call import HOST
from opcheck.tracer.card.emulation import Emulation
from opcheck.tracer.handover import hand_over

# torch's own classes, by their names.
_ON_THE_HOST = {dtype.legacy: getattr(torch, dtype.legacy) for dtype in DTYPES.values() if dtype.legacy}


def install(emulation: Emulation) -> None:
    def new(real: Any, /, *given: Any, **kwargs: Any) -> Any:
        """A kernel mode would make a plain tensor of the memory first, which then could not become a subclass."""
        kind = given[0]
        args = given[1:]
        device = kwargs.pop("device", None) or (None if _wraps_a_tensor(args) else emulation.default_type_device)
        is_plain = kind is torch.Tensor
        with contextlib.nullcontext() if is_plain else modes.without_kernel_modes():
            tensor = real(kind, *args, **kwargs)
        if device is None:
            return tensor
        if is_plain:
            return tensor.to(device)
        return tensor.as_subclass(torch.Tensor).to(device).as_subclass(kind)

    emulation.run.patches.wrap(torch.Tensor, "__new__", new)
    if emulation.cards.is_emulated:
        for name in _ON_THE_HOST:
            emulation.run.patches.add(torch, name, _host_type(emulation, name))


def _wraps_a_tensor(args: tuple[Any, ...]) -> bool:
    return len(args) == 1 and isinstance(args[0], torch.Tensor)


def _host_type(emulation: Emulation, name: str) -> type:
    def make(*args: Any, **kwargs: Any) -> Any:
        if _wraps_a_tensor(args):
            fix = "Use `.float()`, `.long()` or `.to(dtype)`, which keep a tensor on its device."
            emulation.rules.check_on_host(f"torch.{name}", args[0], "this constructor takes only one", fix)
        return hand_over(_ON_THE_HOST[name], *args, **kwargs)

    return _tensor_type("torch", name, make, lambda tensor: emulation.cards.where(tensor) == HOST)


def card_types(device: str) -> dict[str, type]:
    """Return `FloatTensor` and its kin, for one type of device."""

    def card_type(name: str) -> type:
        def make(*args: Any, **_: Any) -> Any:
            return (args[0] if _wraps_a_tensor(args) else hand_over(_ON_THE_HOST[name], *args)).to(device)

        return _tensor_type(f"torch.{device}", name, make, lambda tensor: getattr(tensor, f"is_{device}"))

    return {name: card_type(name) for name in _ON_THE_HOST}


def _tensor_type(module: str, name: str, make: Any, is_on_the_device: Any) -> type:
    host_type = _ON_THE_HOST[name]

    class Meta(type):
        __name__ = property(lambda _: name)

        def __call__(cls, *args: Any, **kwargs: Any) -> Any:
            return make(*args, **kwargs)

        def __instancecheck__(cls, value: Any) -> bool:
            return isinstance(value, host_type) and is_on_the_device(value)

    members = {member: getattr(host_type, member) for member in dir(host_type) if not member.startswith("_")}
    places = (name for name in dir(type(host_type)) if name.startswith("is_"))
    facts = {"dtype": host_type.dtype, "layout": torch.strided} | {
        place: module == f"torch.{place[3:]}" for place in places
    }
    # torch's C++ reads the whole dotted name from the class itself.
    return Meta(f"{module}.{name}", (), {**members, **facts, "__module__": module, "__qualname__": name})
