"""An Apple GPU."""

from typing import Any

import torch

from opcheck.torch_tools import internals
from opcheck.tracer.emulate.card_api import card_api
from opcheck.tracer.emulate.cuda.autocast_lists import autocast_lists as cuda_lists
from opcheck.tracer.emulate.machine import Machine
from opcheck.tracer.emulate.profile import AutocastLists, Profile


def _autocast_lists() -> AutocastLists:
    """Return CUDA's lists, cut to the operators for which this torch has an autocast rule on mps."""
    known = {name.partition(".")[0] for name in internals.aten_overloads() if internals.has_kernel(name, "AutocastMPS")}
    return AutocastLists(*(names & known for names in vars(cuda_lists()).values()))


def _install(machine: Machine) -> None:
    if machine.real == "mps" and machine.shown == "mps":
        return

    def is_available(*_: Any, **__: Any) -> bool:
        if machine.shown != "mps" or machine.torch_is_calling():
            return False
        if machine.is_written_for("mps"):
            machine.program_names("mps")
        return True

    for name in ("is_available", "is_built", "is_macos_or_newer", "is_macos13_or_newer"):
        machine.patches.replace(torch.backends.mps, name, is_available)
    members = {**card_api(machine), "is_available": is_available, "device_count": lambda: int(is_available())}
    for name in members.keys() & vars(torch.mps).keys():
        machine.patches.replace(torch.mps, name, members[name])


PROFILE = Profile(
    device="mps",
    card_names={"mps": "Apple GPU (emulated)"},
    autocast=_autocast_lists,
    install=_install,
    own_words=r"""["']mps(:\d+)?["']|\btorch\.(backends\.)?mps\b""",
    refusal=RuntimeError("PyTorch is not linked with support for mps devices"),
    dispatch_key="MPS",
    type_number=13,
)
