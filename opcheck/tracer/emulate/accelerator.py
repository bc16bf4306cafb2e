"""The parts of torch that serve any device: torch.accelerator, generators, pinned memory and DataParallel."""

from typing import Any

import torch

from opcheck.torch_tools import modes
from opcheck.tracer.emulate.card_api import card_api
from opcheck.tracer.emulate.conversions import legacy_type, moved_to
from opcheck.tracer.emulate.inert import do_nothing
from opcheck.tracer.emulate.machine import HOST, Machine
from opcheck.tracer.patches import argument

_OTHER_NAMES = {
    "current_device_index": "current_device",
    "current_device_idx": "current_device",
    "set_device_index": "set_device",
    "set_device_idx": "set_device",
    "device_index": "device",
    "get_memory_info": "mem_get_info",
    "empty_host_cache": "empty_cache",
}


def install(machine: Machine) -> None:
    _emulate_generators(machine)
    _emulate_default_tensor_type(machine)
    machine.patches.wrap(torch.nn.DataParallel, "__init__", lambda *args, **kw: _on_one_card(machine, *args, **kw))
    if not machine.is_emulated:
        return
    patches = machine.patches
    if machine.lives_on_host:
        patches.replace(torch.Tensor, "pin_memory", lambda tensor, *_, **__: tensor)
    patches.replace(torch.Tensor, "record_stream", do_nothing)
    for name in ("Stream", "Event"):
        patches.replace(torch, name, card_api(machine)[name])
    if patches.finds(torch, "accelerator"):
        _emulate_accelerator(machine)
    modes.wrap_accelerator_question(
        patches.wrap, lambda *_: HOST if machine.torch_is_calling() else modes.device_from(machine.shown)
    )
    patches.wrap(torch.nested, "nested_tensor", _made_and_then_moved)
    patches.wrap(torch, "get_device_module", lambda real, device=None: real(device or machine.shown))


def _made_and_then_moved(real: Any, *args: Any, device: Any = None, **options: Any) -> Any:
    """Return a nested tensor that is made on the host and moved. No mode sees this factory's device."""
    if device is None:
        return real(*args, **options)
    wants_gradient = options.pop("requires_grad", False)
    return real(*args, **options).to(device).requires_grad_(wants_gradient)


def _emulate_accelerator(machine: Machine) -> None:
    members = dict(card_api(machine))
    members.pop("get_device_capability")
    for name in vars(torch.accelerator).copy():
        if member := members.get(_OTHER_NAMES.get(name, name)):
            machine.patches.replace(torch.accelerator, name, member)
    # The rest of torch is told that there is no card, or it would open one.
    answers: dict[str, Any] = {
        "is_available": lambda: not machine.torch_is_calling(),
        "device_count": lambda: 0 if machine.torch_is_calling() else machine.card_count(),
        "current_accelerator": lambda *_, **__: None if machine.torch_is_calling() else torch.device(machine.shown),
    }
    for name, answer in answers.items():
        machine.patches.replace(torch.accelerator, name, answer)


def _emulate_generators(machine: Machine) -> None:
    real: Any = torch.Generator

    class Meta(type(real)):  # type: ignore[misc]
        def __instancecheck__(cls, value: Any) -> bool:
            return isinstance(value, real)

    class Generator(real, metaclass=Meta):  # type: ignore[misc]
        def __new__(cls, device: Any = "cpu") -> Any:
            if not machine.emulates(place := machine.parse(device)):
                return real(place)
            generator = real.__new__(cls, machine.home(place))
            generator.place = place
            return generator

        def __init__(self, device: Any = "cpu") -> None:
            pass

        device = property(lambda self: self.place)

    machine.patches.replace(torch, "Generator", Generator)


def _emulate_default_tensor_type(machine: Machine) -> None:
    def set_default_tensor_type(real: Any, t: Any) -> None:
        device, dtype = legacy_type(machine, t)
        torch.set_default_device(None if device == HOST else device)
        real(torch.empty(0, dtype=dtype, device="cpu").type())

    def set_default_device(real: Any, device: Any) -> None:
        """The use is noted here, and not at each factory. A device with no index follows the current card."""
        shown = None if device is None else machine.parse(device)
        real(shown.type if shown and isinstance(device, str) and ":" not in device else shown)

    machine.patches.wrap(torch, "set_default_device", set_default_device)
    machine.patches.wrap(torch, "set_default_tensor_type", set_default_tensor_type)


def _on_one_card(machine: Machine, real: Any, wrapper: Any, module: Any, *args: Any, **kwargs: Any) -> None:
    """Run a DataParallel module on its first card. The others would make the same calls."""
    asked = argument(args, kwargs, 0, "device_ids")
    count = len(asked) if asked else machine.card_count()
    machine.uses.note("api", "torch.nn.DataParallel", "several cards" if count > 1 else "one card")
    if not machine.is_emulated:
        return real(wrapper, module, *args, **kwargs)  # type: ignore[no-any-return]
    torch.nn.Module.__init__(wrapper)
    first = machine.parse(asked[0] if asked else 0)
    wrapper.module, wrapper.device_ids, wrapper.output_device, wrapper.dim = module, [], first.index, 0
    wrapper.register_forward_pre_hook(lambda _, *given: moved_to(given, first), with_kwargs=True)
    module.to(first)
    return None
