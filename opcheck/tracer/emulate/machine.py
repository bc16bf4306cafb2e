"""The machine that a program sees: its device, its cards, and where each tensor is."""

import contextlib
import functools
import os
import re
import sys
from collections.abc import Callable
from contextvars import ContextVar
from types import ModuleType
from typing import Any

import torch

from opcheck.core.job import Job, Porting
from opcheck.torch_tools import modes
from opcheck.tracer.emulate.profile import Profile, profiles
from opcheck.tracer.ledger import Ledger
from opcheck.tracer.loading import Load, around_loading
from opcheck.tracer.patches import Patches
from opcheck.tracer.places import Owner, Places, source_of
from opcheck.tracer.tags import Tags
from opcheck.tracer.uses import Uses

HOST = torch.device("cpu")
# The variables in which launchers and libraries hold the number of cards that a job asks for.
_CARD_COUNT_VARIABLES = ("LOCAL_WORLD_SIZE", "LOCAL_SIZE")
_CARD_COUNT_ARGUMENTS = ("devices", "gpus", "nprocs", "num_processes", "num_gpus")
_MAX_CARDS = 1024
# Code that only compares a device with a name, as in `x.device.type == "npu"`, does not ask for that device.
_COMMENT_OR_COMPARISON = re.compile(r"""#.*|(==|!=|\bin|startswith) *[(\[{]?(\s*["'][\w:]*["'],?)+""")
_TORCH_THAT_SEES_THE_CARD = ("torch.amp", "torch.cuda.amp", "torch.distributed", "torch.nn.parallel", "torch._utils")


@functools.cache
def type_of(device: torch.device) -> str:
    """Return a device's type. It is cached, since torch builds the string anew each time, and every call asks."""
    return device.type


class Machine:
    def __init__(self, job: Job, real: str | None, patches: Patches, ledger: Ledger, places: Places, tags: Tags):
        self.job, self.patches, self.ledger, self.places, self.tags = job, patches, ledger, places, tags
        self.uses = Uses(ledger, places)
        self.profiles = profiles()
        self.real = None if job.no_weights else real  # the type of the card that this machine really has
        self.porting: Porting = job.porting
        self.current_card = 0
        # The device of the TorchScript call that is running, if any.
        self.script_device: ContextVar[torch.device | None] = ContextVar("script_device", default=None)
        self._cards = job.cards
        # With no target, the program sees the device that it asks for. Most ask for CUDA.
        self.show(job.profile or ("npu" if self.real == "npu" else "cuda"))

    def show(self, device: str) -> None:
        """Make this the type of device that the program sees."""
        self.profile: Profile = self.profiles[device]
        self.shown, self.is_emulated = device, device != self.real
        self.profile.name_device()
        self.ledger.say("profile", device)

    def port(self, porting: Porting) -> None:
        self.porting = porting
        self.ledger.say("porting", porting)

    def after_import(self, name: str, patch: Callable[[ModuleType], None]) -> None:
        """Patch a module once the program has imported it. Importing it now would be slow."""

        def load_and_patch(load: Load, module: ModuleType) -> None:
            load(module)
            patch(module)

        if name in sys.modules:
            patch(sys.modules[name])
        else:
            self.patches.callback(around_loading({name: load_and_patch}))

    def make_up(self, words: str) -> None:
        """Note that some of the program's values are not those that a card would give, and say why."""
        self.ledger.say("note", words)
        self.ledger.say("made up", True)

    def program_names(self, device: str) -> None:
        """Note that the user's code names this device. If it is the target's, CUDA is no longer translated."""
        if not self.job.profile and self.shown != device and self.shown == "cuda":
            self.show(device)
        if self.shown == device != "cuda" and self.porting == "assumed":
            self.port("native")

    def is_written_for(self, device: str) -> bool:
        """Return whether the code that is calling is the user's, and its file names this type of device."""
        owner, frame = next(((o, f) for o, f in self.places.callers() if o is not Owner.TORCH), (None, None))
        words = self.profiles[device].own_words
        return owner is Owner.USER and frame is not None and _mentions(frame.f_code.co_filename, words)

    def is_available(self, device: str) -> bool:
        """Return what `is_available()` would tell the caller on the target, for a type of device."""
        if device == self.shown:
            return True
        if device != "cuda" or self.porting == "native":
            return False
        if self.places.caller() is Owner.TORCH:  # only its mixed precision takes CUDA to mean the target's device
            return "/amp/" in self.places.calling_place()[0]
        if self.porting == "assumed" and self.places.caller_is_user():
            if self.is_written_for(self.shown):
                self.port("native")
                return False
            self.ledger.say("told of", device)
        return True

    def use(self, device: str, name: str, argument: str = "", fails: bool = True) -> None:
        """Note a use of one device's API. It raises where it would on the target, if a guard expects that."""
        # Reading a library's source takes long, and its guards matter only where nothing translates the use.
        is_worth_reading = self.porting == "native" or device != "cuda" or self.places.caller() is not Owner.LIBRARY
        guarded = is_worth_reading and self.uses.is_guarded()
        if not guarded or device == self.shown or (device == "cuda" and self.porting != "native"):
            self.uses.note("api", name, argument, guarded, self.porting == "transferred")
        elif fails:
            raise self.profiles[device].refusal.with_traceback(None)

    def name(self, text: str) -> None:
        """Note that the program has named a device in words, such as `npu:0`."""
        if (device := text.partition(":")[0]) in self.profiles and device != "cuda":
            self.profiles[device].name_device()
            if self.porting == "assumed" and self.is_written_for(device):
                self.program_names(device)

    def parse(self, value: Any, api: str = "") -> torch.device:
        """Return the device that the program gets when it asks for this one, through `api` if that is given."""
        if isinstance(value, int):
            return self.card(value)
        if isinstance(value, str):
            self.name(value)
        device = value if isinstance(value, torch.device) else modes.device_from(value)
        kind = type_of(device)
        if kind not in self.profiles:
            return device
        # A trace that saw CUDA can be gated for another device, so its uses of CUDA are noted too.
        if kind != self.shown or (kind == "cuda" and (api or isinstance(value, str) or device.index is None)):
            self.use(kind, api or kind)
        return self.card(device.index)

    def card(self, index: int | None = None) -> torch.device:
        """Return one of the cards, or the current one. The machine grows to have it."""
        if index is None or index < 0:
            real = None if self.is_emulated else getattr(getattr(torch, self.shown), "current_device", None)
            index = int(real()) if real else self.current_card
        self._cards = max(self._cards, index + 1)
        return self.profile.card(index)

    def card_count(self) -> int:
        """Return how many cards there are: as many as the job has asked for."""
        asked = [int(text) for name in _CARD_COUNT_VARIABLES if (text := os.environ.get(name, "")).isdecimal()]
        asked.append(int(text) + 1 if (text := os.environ.get("LOCAL_RANK", "")).isdecimal() else 1)
        asked += [len(os.environ.get(profile.visible_cards, "").split(",")) for profile in self.profiles.values()]
        for _, frame in (caller for caller in self.places.callers() if caller[0] is Owner.LIBRARY):
            asked += [_cards_in(frame.f_locals.get(name)) for name in _CARD_COUNT_ARGUMENTS]
        self._cards = min(max(self._cards, *asked), _MAX_CARDS)
        return self._cards

    def home(self, device: torch.device) -> torch.device:
        """Return where a tensor really lives, if the program sees it on this device."""
        if type_of(device) != self.shown or not self.is_emulated:
            return device
        return HOST if self.lives_on_host else torch.device(str(self.real), 0)

    @functools.cached_property
    def lives_on_host(self) -> bool:
        """Return whether the CPU holds the emulated tensors. An Apple GPU lacks too much to hold them."""
        return self.real in (None, "mps")

    def emulates(self, device: torch.device) -> bool:
        """Return whether this device is an emulated card."""
        return self.is_emulated and type_of(device) in self.profiles

    def where(self, tensor: torch.Tensor) -> torch.device:
        """Return the device that the program sees a tensor on."""
        if tensor.is_cpu:
            return self.tags.of(tensor).device or HOST
        if self.is_emulated and type_of(tensor.device) == self.real:
            return self.tags.of(tensor).device or self.card()
        return tensor.device

    def torch_is_calling(self) -> bool:
        """Return whether a part of torch is calling that would open a real card if it were told of one."""
        for owner, frame in self.places.callers():
            module = str(frame.f_globals.get("__name__", ""))
            return owner is Owner.TORCH and not module.startswith(_TORCH_THAT_SEES_THE_CARD)
        return False


@functools.cache
def _mentions(file: str, words: str) -> bool:
    return re.search(words, _COMMENT_OR_COMPARISON.sub("", source_of(file))) is not None


def _cards_in(value: object) -> int:
    """Return the number of cards that an argument such as `devices=8` or `devices=[0, 3]` needs."""
    with contextlib.suppress(ValueError):
        if isinstance(value, str):
            value = [int(part) for part in value.split(",") if part] if "," in value else int(value)
    if isinstance(value, list | tuple):
        return max((index + 1 for index in value if type(index) is int), default=1)
    return value if type(value) is int else 1
