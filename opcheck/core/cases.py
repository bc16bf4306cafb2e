"""Declared cases: a callable and its arguments, as plain data. Matrices and traces both hold them."""

import math
import re
import sys
from collections.abc import Iterator
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from opcheck.core.dtypes import DTYPES, SPELLINGS
from opcheck.core.errors import OpcheckError, unknown_name

MAX_ELEMENTS = 2**27  # in all the tensors of one case
MAX_RANK = 16
MAX_NESTING = 8
PLACEHOLDERS = ("$dtype", "$device")
Shape = Annotated[list[Annotated[int, Meta(ge=0, le=2**40)]], Meta(max_length=MAX_RANK)]


class Case(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    call: str
    args: list[Any] = []
    kwargs: dict[str, Any] = {}
    compare: bool = True


class _Array(Struct, kw_only=True, forbid_unknown_fields=True):
    """`tensor` is on the cell's device, `array` is NumPy's, and `list` is nested Python lists."""

    tensor: Shape | None = None
    array: Shape | None = None
    list: Shape | None = None
    dtype: str = "$dtype"
    low: float | None = None
    high: float | None = None
    host: bool = False
    transposed: bool = False
    grad: bool | None = None


_SHAPED = ("tensor", "array", "list")
_CONSTANTS: dict[str, Any] = {
    "dtype": str,
    "torch": str,  # a memory format or a layout
    "tuple": list[Any],
    "slice": tuple[int | None, int | None, int | None],
    "number": str,  # inf, nan and complex numbers, which JSON cannot hold
    "ellipsis": bool,
}
_TORCH_CONSTANTS = ("contiguous_format", "preserve_format", "channels_last", "channels_last_3d", "strided")


def check_callable(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)+", name, re.ASCII):
        raise OpcheckError(f"{name!r:.80} is not a dotted name such as torch.add or Tensor.view; nothing is evaluated")
    if name.partition(".")[0] in sys.stdlib_module_names:
        raise OpcheckError(f"{name!r} is in Python's standard library, and is not an operator")


def argument_faults(case: Case) -> list[str]:
    """Return all that is wrong with the arguments of a case. Their size is not checked."""
    faults = []
    for where, value in (
        *((f"args[{index}]", argument) for index, argument in enumerate(case.args)),
        *case.kwargs.items(),
    ):
        faults += [f"{where}: {fault}" for fault in _faults(value, 0)]
    return faults


def _faults(value: object, depth: int) -> Iterator[str]:
    if depth > MAX_NESTING:
        yield f"nested deeper than the limit of {MAX_NESTING} levels"
    elif isinstance(value, list):
        for item in value:
            yield from _faults(item, depth + 1)
    elif isinstance(value, dict):
        try:
            _check_mapping(value)
        except (OpcheckError, ValueError) as error:
            yield str(error)
        else:
            if "tuple" in value:
                yield from _faults(value.get("tuple"), depth)
    elif isinstance(value, str) and value.startswith("$") and value not in PLACEHOLDERS:
        yield str(unknown_name("placeholder", value, PLACEHOLDERS))
    elif value is not None and not isinstance(value, str | int | float):
        yield f"{value!r:.60} is not a number, a string, a list or a tensor"


def _check_mapping(value: dict[Any, Any]) -> None:
    shaped = [key for key in _SHAPED if key in value]
    known = _Array.__struct_fields__ if shaped else (*_SHAPED, *_CONSTANTS)
    for key in value.keys() - set(known):
        raise unknown_name("key", str(key), known)
    if shaped:
        array = msgspec.convert(value, _Array)
        if len(shaped) > 1 or value[shaped[0]] is None:
            raise OpcheckError("give one shape, such as {tensor: [2, 3]}")
        if not all(math.isfinite(bound) for bound in (array.low, array.high) if bound is not None):
            raise OpcheckError("low and high must be finite")
        if array.low is not None and array.high is not None and array.low > array.high:
            raise OpcheckError(f"low ({array.low:g}) is above high ({array.high:g})")
    elif len(value) != 1:
        raise OpcheckError(f"expected exactly one of the keys {', '.join(known)}")
    else:
        ((key, item),) = value.items()
        msgspec.convert(item, _CONSTANTS[key])
        if key == "number":
            complex(item)
        if key == "torch" and item not in _TORCH_CONSTANTS:
            raise unknown_name("constant", item, _TORCH_CONSTANTS)
    if value.get("dtype", "$dtype").lower().removeprefix("torch.") not in (*SPELLINGS, "$dtype"):
        raise unknown_name("dtype", value["dtype"], DTYPES)


def elements(value: object) -> int:
    """Return how many elements the tensors of a case or an argument hold. One in a Python list counts as eight."""
    if isinstance(value, Case):
        return elements([*value.args, *value.kwargs.values()])
    if isinstance(value, list):
        return sum(map(elements, value))
    if isinstance(value, dict):
        total = elements(value.get("tuple"))
        for key in value.keys() & _SHAPED:
            count = math.prod(max(size, 1) for size in value[key])
            total += count * 8 if key == "list" else count  # Python's numbers take more room
        return total
    return 0
