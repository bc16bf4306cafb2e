"""DistributedDataParallel, for a module whose weights only seem to be on a card."""

import functools
from typing import Any

import torch

from opcheck.core.card_rules import CardRule
from opcheck.torch_tools import modes, process_groups
from opcheck.tracer.call import HOST, is_card
from opcheck.tracer.card.breaches import place_in_words
from opcheck.tracer.card.emulation import Emulation
from opcheck.tracer.card.placement import moved_to, placed_at
from opcheck.tracer.handover import hand_over
from opcheck.tracer.patches import argument, with_argument

_NAME = "DistributedDataParallel"
_FIX = "Move the model to this rank's card before you wrap it, and give that card as `device_ids`."


def install(emulation: Emulation) -> None:
    cards = emulation.cards
    collectives = emulation.collectives

    def places_of(module: Any) -> list[torch.device]:
        with modes.without_function_modes():
            return list(
                dict.fromkeys(cards.where(parameter) for parameter in module.parameters() if parameter.requires_grad)
            )

    def start(real: Any, wrapper: Any, module: Any, *args: Any, **kwargs: Any) -> None:
        """Let it see where the weights really are, since it hands them to C++."""
        chosen = argument(args, kwargs, 0, "device_ids")
        args, kwargs = with_argument(args, kwargs, 0, "device_ids", None)
        args, kwargs = with_argument(args, kwargs, 1, "output_device", None)
        places = places_of(module)
        with modes.without_function_modes():
            real(wrapper, module, *args, **kwargs)
        backend = collectives.backends.get(wrapper.process_group)
        if HOST in places and (chosen or len(places) > 1 or (backend and not backend.takes_host)):
            says = f"the model has parameters on {' and '.join(map(place_in_words, places))}, and needs all on a card"
            emulation.breaches.refuse(CardRule.BACKEND, _NAME, says, _FIX, ValueError)
        elif backend and not backend.takes_cards and (card := next(filter(is_card, places), None)):
            collectives.refuse_a_card(_NAME, card, backend)
        if chosen:  # it moves each input to its card
            wrapper.register_forward_pre_hook(lambda _, *given: moved_to(given, chosen[0]), with_kwargs=True)

    def register_comm_hook(real: Any, wrapper: Any, state: Any, hook: Any) -> None:
        def placing(state: Any, bucket: Any) -> Any:
            for place in places_of(wrapper)[:1]:
                placed_at(cards, bucket.buffer(), place)  # C++ has made it, and no mode saw that
            return hand_over(hook, state, bucket)

        real(wrapper, state, functools.wraps(hook)(placing))

    process_groups.allow_sync_norm_on_the_host(emulation.run.patches.replace)
    emulation.run.patches.wrap(torch.nn.parallel.DistributedDataParallel, "__init__", start)
    emulation.run.patches.wrap(torch.nn.parallel.DistributedDataParallel, "register_comm_hook", register_comm_hook)
