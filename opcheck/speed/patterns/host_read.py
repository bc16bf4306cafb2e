"""A line of the user's that makes the host wait for the card in each step. A library's own reads are left out."""

from opcheck.speed.flow import Node
from opcheck.speed.patterns import ADVISOR, DRIVING_SDK, Advice, Match, Pattern

_READS = ("item", "local_scalar_dense", "bool", "int", "float", "tolist", "equal", "allclose", "to_host")
_SIZED_BY_VALUES = ("nonzero", "argwhere", "masked_select", "unique")


def _match(node: Node) -> Match | None:
    if not node.operation.is_from_user:
        return None
    if node.op in _READS:
        return Match(node, [node])
    is_masked = node.op == "getitem" and any(index.dtype == "bool" for index in node.inputs[1:])
    is_search = node.op == "where" and len(node.operation.args) + len(node.operation.kwargs) == 1
    if is_masked or is_search or node.op in _SIZED_BY_VALUES:
        return Match(node, [node], "size")
    return None


PATTERN = Pattern(
    (*_READS, *_SIZED_BY_VALUES, "getitem", "where"),
    _match,
    {
        "": Advice(
            "the host waits for a value in each step, so it cannot queue the next kernels",
            "Keep the value on the device, and read it only every so many steps.",
            f"{DRIVING_SDK}Yolov8",
        ),
        "size": Advice(
            "the host waits in each step to learn the size of a result",
            "Multiply by the mask, or use `torch.where(mask, x, 0)`, which keeps the shape.",
            f"{ADVISOR}docs/en/aicpu_operator_replacement_example.md#nonzero-operator-optimization",
        ),
    },
)
