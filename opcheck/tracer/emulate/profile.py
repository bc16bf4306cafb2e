"""A profile is what a program sees of one type of device."""

import importlib
import os
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch

if TYPE_CHECKING:
    from opcheck.tracer.emulate.machine import Machine


@dataclass(frozen=True)
class AutocastLists:
    """The ATen operators that autocast casts, by what it casts them to."""

    lower: frozenset[str]
    float32: frozenset[str]
    widest: frozenset[str]


@dataclass(frozen=True)
class Profile:
    """What a program sees of one type of device. Each folder beside this file holds one, as `PROFILE`."""

    device: str
    card_names: Mapping[str, str]  # by the chip's family; the first is the default
    autocast: Callable[[], AutocastLists]
    install: Callable[["Machine"], None]  # it runs for every profile, since a script may be written for any device
    own_words: str  # a regular expression that finds code that was written for this device
    refusal: Exception  # what torch raises where this device is absent
    dispatch_key: str
    type_number: int  # in torch's C++ enumeration of the types of device
    without_bfloat16: tuple[str, ...] = ()  # the families of its chips that lack it
    collectives: str = ""  # the name of its backend for torch.distributed
    visible_cards: str = ""  # the environment variable that chooses cards
    registers_kernels: tuple[str, ...] = ()  # Python operators for which its package adds a kernel like the CPU's
    name_device: Callable[[], None] = lambda: None  # makes `torch.device` accept its name

    def card(self, index: int) -> torch.device:
        """Return the device with this index."""
        return torch.device(self.device, index)


def profiles() -> dict[str, Profile]:
    """Return every profile, by its device type."""
    folders = (module.name for module in pkgutil.iter_modules([os.path.dirname(__file__)]) if module.ispkg)
    return {name: importlib.import_module(f"{__package__}.{name}").PROFILE for name in folders}
