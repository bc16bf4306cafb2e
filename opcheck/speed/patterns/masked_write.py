"""`x[mask] = value`, which first searches for the positions of the mask."""

from opcheck.speed.flow import Node, Value
from opcheck.speed.patterns import ADVISOR, Advice, Match, Pattern


def _match(node: Node) -> Match | None:
    index = node.argument(1, "indices")
    indices = index if isinstance(index, list) else [index]
    is_masked = any(isinstance(index, Value) and index.dtype == "bool" and index.shape for index in indices)
    if is_masked and not node.operation.is_from_torch:
        return Match(node, [node])
    return None


PATTERN = Pattern(
    ("setitem", "index_put"),
    _match,
    {
        "": Advice(
            "a write through a bool mask uses the slow IndexPut kernel",
            "Use `torch.where(mask, value, x)`, or `x.masked_fill_(mask, number)`.",
            f"{ADVISOR}docs/en/aicpu_operator_replacement_example.md#indexput-operator-replacement",
            "for zeros in 512x32x64 float32, the vendor's advisor reports 9.64 ms, and 0.17 ms with `x *= ~mask`",
        )
    },
)
