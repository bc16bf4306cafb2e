"""A MultiheadAttention that computes its weights, which the program then throws away."""

from opcheck.speed.flow import Node
from opcheck.speed.patterns import DRIVING_SDK, Advice, Match, Pattern

_WEIGHTS = 1


def _match(node: Node) -> Match | None:
    fused = "npu::npu_fusion_attention", {"query": node.inputs[0].declared()}
    if node.has_read_result(_WEIGHTS):
        return None
    return Match(node, [node], fused=fused)


PATTERN = Pattern(
    ("multi_head_attention_forward",),
    _match,
    {
        "": Advice(
            "MultiheadAttention misses the fused kernel, to return weights that the program does not use",
            "Pass `need_weights=False`.",
            f"{DRIVING_SDK}Pi-0.5",
        )
    },
    awaited_result=_WEIGHTS,
)
