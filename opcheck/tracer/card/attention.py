"""The memory of attention that a card does not fuse. The CPU fuses more, so the scores are counted here."""

import math
from typing import Any

from opcheck.torch_tools import modes
from opcheck.tracer.call import TracedCall
from opcheck.tracer.card.cards import Cards
from opcheck.tracer.card.shapes import without_memory
from opcheck.tracer.card.tags import Tag
from opcheck.tracer.patches import argument


def is_unfused(cards: Cards, call: TracedCall) -> bool:
    """Return whether a call is attention for which the emulated card stores the scores."""
    if call.api.name != "scaled_dot_product_attention" or not cards.emulates(call.device):
        return False
    with modes.without_function_modes():
        return not cards.traits.fuses_attention(call)


def count_scores(cards: Cards, call: TracedCall) -> None:
    """Count the scores, which stay until the backward pass if there is one."""
    query, key = (argument(call.args, call.kwargs, *name) for name in enumerate(("query", "key")))
    if not (elements := math.prod(query.shape[:-1]) * key.size(-2)):
        return
    with modes.without_kernel_modes():
        scores = without_memory([elements], [1], query.dtype)
    cards.tags.put(scores, Tag(call.device))
    cards.memory.in_use(call.device.index)
    if (node := call.result.grad_fn) is not None and not modes.are_saved_tensors_hooked():
        kept: list[Any] = [scores]
        node.register_hook(lambda *_: kept.clear())
