"""Reads a tensor as a product of powers, so that `x * rsqrt(v)`, `x / v.sqrt()` and `x * v ** -0.5` are the same."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from opcheck.speed.flow import Node, Value

_EXPONENTS = {"sqrt": 0.5, "rsqrt": -0.5, "reciprocal": -1.0, "square": 2.0, "neg": 1.0}
_SMALL = 0.01  # a number that is added only to keep a divisor from zero
_MAX_CALLS = 16


class Factor(NamedTuple):
    value: Value
    exponent: float


class Product(NamedTuple):
    factors: list[Factor]
    calls: list[Node]  # those that multiplied them
    numbers: list[Any]  # the factors that are no tensors


def product_of(start: Node | Value) -> Product:
    """Return the factors of a call's result, or of a tensor."""
    product = Product([], [], [])
    if isinstance(start, Value):
        _add(product, start, 1)
    else:
        _expand(product, start, 1)
    return product


def powers(factors: Iterable[Factor]) -> dict[object, float]:
    """Return the exponent of each distinct tensor."""
    found: dict[object, float] = {}
    for value, exponent in factors:
        found[value.identity] = found.get(value.identity, 0) + exponent
    return found


def _add(product: Product, factor: Any, exponent: float) -> None:
    if not isinstance(factor, Value) or not factor.shape:
        product.numbers.append(factor)
    elif not (factor.source and len(product.calls) < _MAX_CALLS and _expand(product, factor.source, exponent)):
        product.factors.append(Factor(factor, exponent))


def _expand(product: Product, node: Node, exponent: float) -> bool:
    """Add the factors of a call's result. Return False if it is no product."""
    first = node.argument(0, "input")
    second = node.argument(1, "exponent" if node.op == "pow" else "other")
    if node.op in ("mul", "div"):
        parts = [(first, 1.0), (second, 1.0 if node.op == "mul" else -1.0)]
    elif node.op == "pow" and isinstance(second, int | float):
        parts = [(first, second)]
    elif node.op in _EXPONENTS:
        parts = [(first, _EXPONENTS[node.op])]
    elif node.op == "add" and _is_an_epsilon(first) != _is_an_epsilon(second):
        parts = [(second if _is_an_epsilon(first) else first, 1.0)]
    elif node.op in ("clamp", "clamp_min") and _is_an_epsilon(node.argument(1, "min")):
        parts = [(first, 1.0)]
    else:
        return False
    product.calls.append(node)
    for factor, part in parts:
        _add(product, factor, exponent * part)
    return True


def _is_an_epsilon(given: Any) -> bool:
    if isinstance(given, Value):
        return given.shape in ((), (1,))
    return isinstance(given, float) and 0 <= given <= _SMALL
