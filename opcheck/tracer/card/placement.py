"""Where a call computes, and where its results land."""

import dataclasses
import re
from typing import Any

import torch

from opcheck.torch_tools import modes, nested, storages
from opcheck.torch_tools.tensors import map_leaves, tensors_in
from opcheck.tracer.call import HOST, TracedCall, is_card
from opcheck.tracer.card.cards import Cards
from opcheck.tracer.card.mixing import Mix
from opcheck.tracer.card.tags import Tag

# The positions of the results that a card leaves on the host.
_HOST_RESULTS = {
    **dict.fromkeys(("_pack_padded_sequence", "_pad_packed_sequence"), 1),
    **dict.fromkeys(("_nested_tensor_size", "_nested_tensor_strides", "_nested_tensor_storage_offsets"), 0),
    "_shape_as_tensor": 0,
}
# Any other factory reads only numbers from the tensors that it is given, as `torch.arange(x.max())` does.
_FOLLOWS_INPUT_DEVICE = re.compile(r"tensor|as_?(tensor|array)|vander|sparse_\w+|nested_tensor")


def device_of(call: TracedCall) -> torch.device:
    """Return where a call computes. A move to the host computes on the card that it leaves."""
    if call.destination and (call.destination != HOST or not call.is_a_conversion):
        return call.destination
    if call.inputs and modes.is_factory(call.function) and not _follows_input_device(call):
        return HOST
    return next((place for place in call.places if is_card(place)), None) or next(iter(call.places), HOST)


def _follows_input_device(call: TracedCall) -> bool:
    if call.kwargs.get("out") is not None:
        return True
    given = (*call.args, *call.kwargs.values())
    return bool(_FOLLOWS_INPUT_DEVICE.fullmatch(call.api.name)) and any(
        isinstance(tensor, torch.Tensor) for tensor in given
    )


def place_results(cards: Cards, call: TracedCall, mix: Mix | None = None) -> None:
    """Put a call's fresh results where a card would have put them."""
    device = call.destination or call.device
    old = set(map(storages.storage_address, call.inputs))
    for position, output in enumerate(call.outputs):
        if storages.storage_address(output) in old or not _can_be_placed(cards, output):
            continue
        place = device if mix is None or call.destination else mix.place_of(output) or device
        if position == _HOST_RESULTS.get(call.api.name):
            place = HOST
        if is_card(place):
            cards.tags.put(output, Tag(place))
        elif call.kwargs.get("pin_memory"):
            cards.tags.put(output, Tag(is_pinned=True))
        if output.layout is nested.JAGGED:
            _place_offsets(cards, output, place, call)


def _can_be_placed(cards: Cards, tensor: torch.Tensor) -> bool:
    """A result that has a card already was made by a call inside this one, such as in a hook."""
    return not tensor.is_meta and cards.tags.of(tensor).device is None


def _place_offsets(cards: Cards, jagged: torch.Tensor, place: torch.device, call: TracedCall) -> None:
    """Put a jagged tensor's offsets where its values are. After a move, torch still shares them with the original."""
    if all(cards.where(part) == place for part in nested.offsets_of(jagged)):
        return
    if call.is_a_conversion:
        nested.copy_offsets(jagged)
    for part in nested.offsets_of(jagged):
        cards.tags.put(part, Tag(place if is_card(place) else None))


def hold_for_backward(cards: Cards, call: TracedCall) -> None:
    """Count the memory of what a call made on its way and kept for its gradient."""
    kept = set(map(storages.storage_address, call.outputs))
    for made in call.made:
        storage = None if made.cdata in kept else storages.live_storage(made.cdata)
        if storage is not None and cards.tags.of_storage(storage).device is None:
            cards.tags.put_storage(storage, Tag(call.device))


def placed_at(cards: Cards, tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    """Return a gradient as one on this device. The CPU moves nothing, so its memory may still be another device's."""
    with modes.without_function_modes():
        if cards.where(tensor) == device or not tensor.is_cpu:
            return tensor
        tag = dataclasses.replace(cards.tags.of(tensor), device=device if is_card(device) else None)
        if type(tensor) in storages.ORDINARY and cards.tags.of(tensor).device:
            with modes.without_kernel_modes():
                tensor = tensor.clone()
        cards.tags.put(tensor, tag)
    return tensor


def first_card(cards: Cards, values: object) -> torch.device | None:
    """Return the card of the first tensor among these values that is on one."""
    with modes.without_function_modes():
        return next(filter(is_card, map(cards.where, tensors_in(values))), None)


def moved_to(arguments: Any, device: Any) -> Any:
    """Return a call's arguments with each tensor moved to a device."""
    return map_leaves(lambda value: value.to(device) if isinstance(value, torch.Tensor) else value, arguments)
