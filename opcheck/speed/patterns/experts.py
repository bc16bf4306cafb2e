"""A mixture of experts whose tokens are picked, multiplied and weighted by separate calls."""

from opcheck.speed.flow import PRODUCTS, Node, Value, ancestors
from opcheck.speed.patterns import MINDSPEED, Advice, Match, Pattern

_PICKS = ("getitem", "index", "index_select", "gather", "masked_select")
_CHOICES = frozenset({"topk", "argmax", "max"})
_SORTS_BY_EXPERT = frozenset({"where", "nonzero", "eq", "one_hot", "argsort", "sort", "scatter"})


def _match(node: Node) -> Match | None:
    if node.op == "mul":
        return _weighted_dense_expert(node)
    for operand in node.inputs:
        picked = (
            earlier
            for earlier in ancestors(operand, PRODUCTS, depth=2)
            if earlier.op in _PICKS and len(earlier.inputs) > 1
        )
        for pick in picked:
            routing = list(ancestors(pick.inputs[1], _CHOICES | PRODUCTS))
            is_by_expert = len(pick.inputs[0].shape) == len(operand.shape) == 3 or _any_of(routing, _SORTS_BY_EXPERT)
            if is_by_expert and any(map(_router_of, routing)):
                return _found(pick, [pick, node], operand, "grouped" if node.op == "grouped_mm" else "")
    return None


def _weighted_dense_expert(node: Node) -> Match | None:
    """Every expert takes every token, and the router's weights then leave most of that out."""
    if len(node.inputs) == 2:
        for output, weight in (node.inputs, node.inputs[::-1]):
            if weight.shape[-1:] == (1,) and (expert := output.made_by(*PRODUCTS)):
                routers = filter(None, map(_router_of, ancestors(weight, _CHOICES | PRODUCTS)))
                tokens = {value.whole for router in routers for value in router.inputs}
                layers = [expert, *ancestors(output, depth=4)]
                if any(layer.op in PRODUCTS and layer.inputs[0].whole in tokens for layer in layers):
                    return _found(node, [expert, node], output, "")
    return None


def _router_of(choice: Node) -> Node | None:
    """Return the layer among whose outputs a call chooses, for each token."""
    if choice.op not in _CHOICES:
        return None
    dim = choice.argument(2, "dim", -1) if choice.op == "topk" else choice.argument(1, "dim")
    behind = list(ancestors(choice.inputs[0], PRODUCTS, depth=4))
    if not choice.inputs[0].is_last(dim) or _any_of(behind, _CHOICES):
        return None
    return next((node for node in behind if node.op in PRODUCTS), None)


def _any_of(nodes: list[Node], ops: frozenset[str]) -> bool:
    return any(node.op in ops for node in nodes)


def _found(anchor: Node, calls: list[Node], tokens: Value, variant: str) -> Match:
    return Match(
        anchor, calls, variant, ("npu::npu_moe_token_permute", {"tokens": tokens.declared([1, tokens.shape[-1]])})
    )


_ONE_BY_ONE = Advice(
    "the experts run as separate small products",
    "Sort the tokens with `torch_npu.npu_moe_token_permute`, multiply with `npu_grouped_matmul`, and join them with "
    "`npu_moe_token_unpermute`. To train, give `npu_grouped_matmul` a backward pass of your own.",
    f"{MINDSPEED}megatron_moe/megatron-moe-gmm.md",
    "MindSpeed reports from -5% to +44%, and the most for many small experts",
)
_GROUPED = _ONE_BY_ONE._replace(says="the experts use torch's sorting and `grouped_mm`, for which an NPU has no kernel")
PATTERN = Pattern((*PRODUCTS, "mul"), _match, {"": _ONE_BY_ONE, "grouped": _GROUPED})
