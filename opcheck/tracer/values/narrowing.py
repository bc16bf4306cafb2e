"""Turns float64 into float32 on the card: where the target does so itself, or everywhere, to measure its error."""

from collections.abc import Callable
from typing import Any

import torch

from opcheck.core.job import Narrowing
from opcheck.torch_tools import modes, storages
from opcheck.torch_tools.tensors import tensors_in
from opcheck.tracer.call import is_card
from opcheck.tracer.card.cards import Cards

_NARROWER = {torch.float64: torch.float32, torch.complex128: torch.complex64}


def narrowed(cards: Cards, which: Narrowing, args: Any, result: Any, call: Callable[..., Any]) -> Any:
    """Return a call's result as the run is to have it. `call(function, types, args)` makes a traced call."""
    with modes.without_function_modes():
        if (dtype := _NARROWER.get(result.dtype)) is None or not is_card(cards.where(result)):
            return result
        is_fresh = not any(storages.share_memory(result, tensor) for tensor in tensors_in(args))
        if not is_fresh or not (which == "all" or cards.tags.of(result).widened):
            return result
        is_a_trained_leaf = result.is_leaf and result.requires_grad
        source = result.requires_grad_(False) if is_a_trained_leaf else result
    narrow = call(torch.Tensor.to, (), (source, dtype))
    with modes.without_function_modes():
        return narrow.requires_grad_() if is_a_trained_leaf else narrow
