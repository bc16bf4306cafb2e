"""Puts each gradient that reaches Python where a card would have it: in hooks, in Functions, and in groups."""

from collections.abc import Callable
from typing import Any

import torch

from opcheck.torch_tools import modes
from opcheck.tracer.card.cards import Cards
from opcheck.tracer.card.placement import placed_at
from opcheck.tracer.handover import hand_over
from opcheck.tracer.patches import Patches

_PLACES = "opcheck's places"


def install(patches: Patches, cards: Cards) -> None:
    def place_of(value: Any) -> torch.device | None:
        with modes.without_function_modes():
            if isinstance(value, torch.Tensor):
                return cards.where(value)
            return None

    def apply(real: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        result = real(function, *args, **kwargs)
        if not modes.has_function_mode():  # it is part of a larger call, whose results have no place yet
            return result
        outputs = result if isinstance(result, tuple) else (result,)
        with modes.without_function_modes():
            nodes: Any = (output.grad_fn for output in outputs if isinstance(output, torch.Tensor))
            if node := next(filter(modes.is_written_in_python, nodes), None):
                node.metadata[_PLACES] = list(map(place_of, outputs))
        return result

    def backward(real: Any, node: Any, *gradients: Any) -> Any:
        places = node.metadata.get(_PLACES, ())
        return real(node, *(placed(cards, gradients, places) if len(places) == len(gradients) else gradients))

    def group(real: Any, lists: Any, *args: Any, **kwargs: Any) -> Any:
        """torch sorts an optimizer's tensors by their real devices, and moves what else it needs to those."""
        places = list(map(place_of, lists[0] if lists else ()))
        groups = dict[Any, Any]()
        if len(set(places)) < 2:
            found = real(lists, *args, **kwargs)
            return {(places[0] or device, dtype): group for (device, dtype), group in found.items()}
        for place in dict.fromkeys(places):
            chosen = [position for position, other in enumerate(places) if other == place]
            found = real([[items[index] for index in chosen] if items else [] for items in lists], *args, **kwargs)
            groups |= {
                (place, key[1]): (parts, [chosen[index] for index in order]) for key, (parts, order) in found.items()
            }
        return groups

    patches.wrap(torch.autograd.Function, "apply", apply)
    patches.wrap(torch.autograd.function.BackwardCFunction, "apply", backward)
    modes.wrap_grouping(patches.wrap, group)


def placed(cards: Cards, gradients: Any, places: Any) -> tuple[Any, ...]:
    """Return each gradient on its device."""
    return tuple(
        placed_at(cards, gradient, place) if place and isinstance(gradient, torch.Tensor) else gradient
        for gradient, place in zip(gradients, places, strict=True)
    )


def placing_hook(cards: Cards, hook: Callable[..., Any], place: torch.device) -> Callable[..., Any]:
    """Return a tensor's hook as one that gets its gradient where the tensor is."""

    def run(gradient: Any) -> Any:
        return hand_over(hook, *placed(cards, [gradient], [place]))

    vars(run).update(getattr(hook, "__dict__", {}))  # torch looks there for a mark
    return run
