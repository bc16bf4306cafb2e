"""One tensor's SiLU times another."""

from opcheck.speed.factors import powers, product_of
from opcheck.speed.flow import Node, Value
from opcheck.speed.patterns import MINDSPEED, Advice, Match, Pattern


def _match(node: Node) -> Match | None:
    product = product_of(node)
    values = [value for value, exponent in product.factors if exponent == 1]
    for gate, exponent in product.factors:
        others = [value for value in values if value is not gate]
        if activation := gate.made_by("sigmoid") if exponent == 1 else _exponential_in(gate):  # SiLU is x * sigmoid(x)
            given = powers(product_of(activation.inputs[0]).factors)
            x = next((value for value in others if value.identity in given), None)
            others = [value for value in others if x and value is not x]
        activation = activation or (gate.made_by("silu") if exponent == 1 else None)
        if activation and any(_is_gated(one, activation) for one in others):
            joined = gate.declared([*gate.shape[:-1], 2 * gate.shape[-1]])
            with_the_gate = next(call for call in product.calls if gate in call.inputs)  # the SiLU may be in a helper
            anchor = with_the_gate if activation.op == "silu" else activation
            return Match(anchor, [activation, *product.calls], fused=("npu::npu_swiglu", {"self": joined, "dim": -1}))
    return None


def _exponential_in(divisor: Value) -> Node | None:
    """Return the `exp` of `1 + exp(-x)`."""
    total = divisor.made_by("add")
    return total.inputs[0].made_by("exp") if total and 1 in total.operation.args else None


def _is_gated(value: Value, activation: Node) -> bool:
    x = activation.inputs[0]
    return value.shape == x.shape and value.identity != x.identity


PATTERN = Pattern(
    ("mul", "div"),
    _match,
    {
        "": Advice(
            "a SwiGLU is written as separate calls",
            "Use `torch_npu.npu_swiglu(torch.cat((gate, up), -1))`, or let one projection give both halves.",
            f"{MINDSPEED}swiglu.md",
            "MindSpeed reports about 4.7% for Llama-2-7B, and 16.6% less memory",
        )
    },
)
