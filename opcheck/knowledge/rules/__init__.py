"""The rules, in the order that they are tried. The first that decides gives the answer.

docs/targets.md gives the reason for each.
"""

from opcheck.knowledge.rules import by_source, composites, declared, general, gradients, hardware, vendor_lists
from opcheck.knowledge.rulings import Rule

_NPU_ON_THE_DEVICE: tuple[Rule, ...] = (
    hardware.ran,
    hardware.refused_by_its_kernel,
    hardware.failed,
    hardware.refused_on_a_later_release,
    composites.stands_in,
    composites.always_calls_a_refused_kernel,
    vendor_lists.listed,
    composites.decomposes,
    hardware.ran_inside_another,
    vendor_lists.unlisted,
    vendor_lists.inconclusive,
    general.has_a_kernel,
)
_FROM_OPINFO: tuple[Rule, ...] = (
    general.corrected,
    by_source.only_on_an_npu,
    gradients.follows_its_forward_pass,
    general.torch_refuses_in_place,
    declared.unimplemented,
    declared.declared,
    declared.moves,
    general.torch_refuses,
    composites.stands_in,
)
# By device type. The empty name is for a documented report that has cells and no claims.
RULES: dict[str, tuple[Rule, ...]] = {
    "npu": (
        general.corrected,
        by_source.takes,
        gradients.on_an_npu,
        general.torch_refuses_in_place,
        general.torch_refuses,
        general.computes_nothing,
        composites.falling_back_around(_NPU_ON_THE_DEVICE),
    ),
    "cuda": _FROM_OPINFO,
    "mps": _FROM_OPINFO,
    "": (gradients.follows_its_forward_pass, composites.stands_in),
}
