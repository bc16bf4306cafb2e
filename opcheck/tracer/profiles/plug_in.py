"""The profile of a device that has a description and no profile of its own. It acts as any plug-in of torch's does."""

import functools
import sys
import types
from typing import Any

import torch

from opcheck.devices.description import Device
from opcheck.torch_tools import modes
from opcheck.tracer.handover import hand_over
from opcheck.tracer.profiles.cuda.autocast_lists import autocast_lists
from opcheck.tracer.profiles.members import shared_members
from opcheck.tracer.profiles.profile import CardFacts, Profile
from opcheck.tracer.profiles.translator import Translator


def profile_of(device: Device) -> Profile:
    """Return the profile that a description implies."""
    chip = next(iter(device.chips.values()))
    return Profile(
        device=device.type,
        card_facts=lambda _: CardFacts(f"{chip.product} (emulated)", chip.largest_gib * 2**30, {}, None),
        autocast=autocast_lists,
        install=functools.partial(_install, device.type),
        refusal=RuntimeError(f"this machine does not have {device.title}"),
        absence=rf"support for {device.type}|has no attribute '_{device.type}\w*'",
        dispatch_key="PrivateUse1",
        type_number=20,
        name_device=lambda: modes.name_private_device(device.type),
    )


def _install(name: str, translator: Translator) -> None:
    cards = translator.cards
    patches = translator.run.patches
    if cards.shown != name or cards.real == name:
        return

    def move(thing: Any, index: int | None = None, **options: Any) -> Any:
        return hand_over(thing.to, name if index is None else f"{name}:{index}", **options)

    module = types.ModuleType(f"torch.{name}")
    vars(module).update(shared_members(translator), is_available=lambda: True, device_count=cards.count)
    sys.modules[module.__name__] = module
    patches.callback(sys.modules.pop, module.__name__)
    patches.callback(modes.leave_private_device_absent, name)
    modes.keep_builtin_foreach_devices(patches.replace)
    patches.add(torch, name, module)
    patches.add(torch.Tensor, name, move)
    patches.add(torch.nn.Module, name, move)
    patches.add(torch.Tensor, f"is_{name}", property(lambda tensor: tensor.device.type == name))
