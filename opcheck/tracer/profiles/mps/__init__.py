"""An Apple GPU."""

import functools
from typing import Any

import torch

from opcheck.tracer.handover import refuse
from opcheck.tracer.profiles.cuda.autocast_lists import those_with_a_rule_in
from opcheck.tracer.profiles.cuda.facts import A100
from opcheck.tracer.profiles.members import shared_members
from opcheck.tracer.profiles.profile import Profile
from opcheck.tracer.profiles.translator import Translator


def _install(translator: Translator) -> None:
    if translator.cards.real == "mps" and translator.cards.shown == "mps":
        return

    def is_available(*_: Any, **__: Any) -> bool:
        return translator.cards.shown == "mps" and not translator.torch_is_calling()

    def unless_absent(emulated: Any) -> Any:
        """A library may take an answer to mean that the device is there, as DeepSpeed does."""
        if translator.cards.shown != "mps" and not translator.run.places.caller_is_user():
            refuse(RuntimeError("Cannot execute getCurrentAllocatedMemory() without MPS backend."))
        return emulated()

    for name in ("is_available", "is_built", "is_macos_or_newer", "is_macos13_or_newer"):
        translator.run.patches.replace(torch.backends.mps, name, is_available)
    questions = {"is_available": is_available, "device_count": lambda: int(is_available())}
    members = shared_members(translator) | questions
    for name in members.keys() & vars(torch.mps).keys():
        translator.run.patches.replace(torch.mps, name, members[name])
    translator.run.patches.wrap(torch.mps, "current_allocated_memory", unless_absent)


PROFILE = Profile(
    device="mps",
    card_facts=lambda _: A100._replace(name="Apple GPU (emulated)"),
    autocast=functools.partial(those_with_a_rule_in, "AutocastMPS"),
    install=_install,
    refusal=RuntimeError("PyTorch is not linked with support for mps devices"),
    absence=r"support for mps|has no attribute '_mps\w*'",
    can_hold_others=False,
    hides_autocast=True,
    dispatch_key="MPS",
    type_number=13,
)
