"""A layer that gets a new shape in every step. The NPU prepares its kernels for each shape anew."""

from opcheck.speed.flow import Node, ancestors
from opcheck.speed.patterns import DRIVING_SDK, Advice, Match, Pattern

LAYERS = ("linear", "addmm", "mm", "matmul", "embedding", "conv1d", "conv2d", "conv3d")
_STEPS = 4  # with fewer, a short last batch and an evaluation would be enough


def _match(node: Node) -> Match | None:
    if node.operation.shape_changes < _STEPS:
        return None
    is_routed = any(
        call.op in ("where", "nonzero") for call in ancestors(node.inputs[0], depth=6)
    )  # padding is no cure
    return None if is_routed else Match(node, [node])


PATTERN = Pattern(
    LAYERS,
    _match,
    {
        "": Advice(
            "the shapes change in every step, so kernels that were prepared for one cannot be used again",
            "Pad the batches to a few fixed sizes. If they must vary, keep `jit_compile=False` in "
            "`torch.npu.set_compile_mode`, and raise ACLNN_CACHE_LIMIT.",
            f"{DRIVING_SDK}VGGT",
        )
    },
    is_said_once=True,
)
