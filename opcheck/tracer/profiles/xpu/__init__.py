"""An Intel GPU."""

import functools
from typing import Any

import torch

from opcheck.core.job import Job
from opcheck.tracer.profiles.cuda.autocast_lists import those_with_a_rule_in
from opcheck.tracer.profiles.members import shared_members, taking_no_cuda
from opcheck.tracer.profiles.profile import CardFacts, Profile
from opcheck.tracer.profiles.translator import Translator

# Only the names are torch's. The counts are plausible ones.
_PROPERTIES = {
    **dict.fromkeys(("has_fp16", "has_atomic64", "has_bfloat16_conversions"), True),
    **dict.fromkeys(("gpu_eu_count", "max_compute_units"), 512),
    **dict.fromkeys(("gpu_subslice_count", "max_num_sub_groups"), 64),
    **dict.fromkeys(("architecture", "device_id"), 0),
    **dict.fromkeys(("driver_version", "version"), "1.0"),
    "max_work_group_size": 1024,
    "sub_group_sizes": [16, 32],
    "platform_name": "Intel(R) oneAPI Unified Runtime over Level-Zero",
    "vendor": "Intel(R) Corporation",
    "type": "gpu",
}


def _facts(job: Job) -> CardFacts:
    is_an_arc_a = job.chip == "intel-arc-a"
    name, gib = ("Intel(R) Arc(TM) A770 Graphics", 16) if is_an_arc_a else ("Intel(R) Data Center GPU Max 1550", 64)
    return CardFacts(f"{name} (emulated)", gib * 2**30, _PROPERTIES | {"has_fp64": not is_an_arc_a}, None)


def _install(translator: Translator) -> None:
    cards = translator.cards
    patches = translator.run.patches
    if translator.run.job.profile not in ("", "xpu") or cards.real == "xpu" or not hasattr(torch, "xpu"):
        return

    def is_available() -> bool:
        return cards.shown == "xpu" and not translator.torch_is_calling()

    def if_shown(member: Any, real: Any, /, *args: Any, **kwargs: Any) -> Any:
        return (member if cards.shown == "xpu" else real)(*args, **kwargs)

    shared = shared_members(translator)
    members = shared | {
        "XPUGraph": shared["Graph"],
        "is_available": is_available,
        "device_count": lambda: cards.count() if is_available() else 0,
        "get_device_capability": lambda *_, **__: {**_facts(translator.run.job).properties},
    }
    for name in members.keys() & vars(torch.xpu).keys():
        member = taking_no_cuda(translator, f"torch.xpu.{name}", members[name])
        if isinstance(member, type) or not callable(member):
            patches.replace(torch.xpu, name, member)
        else:
            patches.wrap(torch.xpu, name, functools.partial(if_shown, member))
    if hasattr(torch.distributed, "is_xccl_available"):
        patches.replace(torch.distributed, "is_xccl_available", lambda: cards.shown == "xpu")


PROFILE = Profile(
    device="xpu",
    card_facts=_facts,
    autocast=functools.partial(those_with_a_rule_in, "AutocastXPU"),
    install=_install,
    refusal=AssertionError("Torch not compiled with XPU enabled"),
    absence=r"not compiled with XPU|support for xpu|has no attribute '_xpu\w*'",
    can_hold_others=False,
    dispatch_key="XPU",
    type_number=12,
)
