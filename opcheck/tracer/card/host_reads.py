"""The calls at which the host waits for the card, because it needs a value or the size of a result."""

import torch

from opcheck.torch_tools.tensors import tensors_in
from opcheck.tracer.call import HOST, TracedCall, is_card
from opcheck.tracer.patches import argument

_READS = """item tolist numpy __array__ __bool__ __int__ __float__ __complex__ __index__ __repr__ __format__
    __contains__ equal allclose is_nonzero"""
_SIZED_BY_VALUES = "nonzero argwhere masked_select unique unique_consecutive bincount"
_READS_VALUES = frozenset(_READS.split())
_NEEDS_A_SIZE = frozenset(_SIZED_BY_VALUES.split())


def reads_on_the_host(call: TracedCall) -> bool:
    """Return whether a call hands the values of a tensor to Python."""
    return call.api.name in _READS_VALUES


def waits_for_the_card(call: TracedCall) -> bool:
    """Return whether the host must wait until the card has done this call, and all before it on the stream."""
    if not any(map(is_card, call.places)):
        return call.is_a_conversion and is_card(call.device) and not call.is_non_blocking and _has_dimensions(call)
    name = call.api.name
    if call.is_a_conversion:
        return call.destination == HOST and not call.is_non_blocking
    if name in ("copy_", "__setitem__") and call.places[0] == HOST:
        return not call.is_non_blocking
    if name in ("__getitem__", "index"):
        pairs = zip(call.inputs[1:], call.places[1:], strict=True)
        return any(is_card(place) and (index.dtype == torch.bool or not index.dim()) for index, place in pairs)
    if name == "repeat_interleave":
        return len(tensors_in(call.args)) > 1 and call.kwargs.get("output_size") is None
    if name == "where":
        return argument(call.args, call.kwargs, 1, "input") is None
    return name in _READS_VALUES or name in _NEEDS_A_SIZE


def _has_dimensions(call: TracedCall) -> bool:
    return bool(call.inputs[0].dim())
