"""Keeps a tensor on its emulated card when its memory is saved, pickled, copied, sent to a process or shared."""

import functools
import multiprocessing.reduction
from collections.abc import Callable
from typing import Any

import torch
import torch.multiprocessing.reductions
import torch.utils.dlpack

from opcheck.core.facts import SavedFromEmulatedCard
from opcheck.torch_tools import modes, scripts, storages
from opcheck.tracer.call import HOST, is_card
from opcheck.tracer.card.cards import Cards
from opcheck.tracer.card.memory import PARAMETERS
from opcheck.tracer.card.tags import Tag
from opcheck.tracer.patches import Patches
from opcheck.tracer.places import Owner
from opcheck.tracer.run import Run

Parse = Callable[[Any], torch.device]  # it gives the device that the program gets when it asks for one
_DEVICE_FILE = "opcheck_device"
_running: list[Cards] = []  # for a storage that is being unpickled


def install(run: Run, cards: Cards, parse: Parse) -> None:
    _running.append(cards)
    run.patches.callback(_running.remove, cards)
    _follow_files(run, cards, parse)
    _follow_memory(run.patches, cards)
    storages.wrap_wrapper_creation(run.patches.wrap, functools.partial(_wrapper_on_real_device, cards))
    if cards.is_emulated and cards.lives_on_host:
        _follow_moves(run, cards, parse)
        _follow_copies(run, cards, parse)
        _follow_processes(run.patches, cards)
        _follow_script_files(run.patches, cards, parse)
        storages.wrap_dlpack_import(run.patches.wrap, lambda real, *args: _found_again(cards, real(*args)))


def _wrapper_on_real_device(cards: Cards, real: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Make a wrapper where its parts really live. It takes its device from one of them, and no mode sees it do so."""

    def for_real_device(value: Any) -> Any:
        if isinstance(value, torch.device):
            return cards.real_device(value)
        return value

    return real(*map(for_real_device, args), **{name: for_real_device(value) for name, value in kwargs.items()})


def _follow_files(run: Run, cards: Cards, parse: Parse) -> None:
    """Keep a tensor's card when it is saved or pickled. The file names the device of each storage."""

    def location_tag(real: Any, storage: Any) -> Any:
        device = cards.tags.of_storage(storage).device
        if device is None:
            return real(storage)
        if cards.emulates(device):
            run.log.say(SavedFromEmulatedCard())
        return str(device)

    def restore(real: Any, storage: Any, location: str) -> Any:
        if location.partition(":")[0] not in cards.known:
            return real(storage, location)
        device = parse(location)
        storage = real(storage, str(cards.real_device(device)))
        cards.tags.put_storage(storage, Tag(device))
        return storage

    run.patches.wrap(torch.serialization, "location_tag", location_tag)
    run.patches.wrap(torch.serialization, "default_restore_location", restore)


def _follow_script_files(patches: Patches, cards: Cards, parse: Parse) -> None:
    """Keep the card of a saved TorchScript module, in an extra file of its archive."""

    def save(real: Any, module: Any, *args: Any, _extra_files: dict[str, Any] | None = None) -> Any:
        places = {cards.where(tensor) for tensor in scripts.tensors_of_script(module)} - {HOST}
        extra_files = {_DEVICE_FILE: str(places.pop())} if places else {}
        return real(module, *args, _extra_files={**(_extra_files or {}), **extra_files})

    def load(real: Any, f: Any, map_location: Any = None, _extra_files: Any = None, *args: Any, **kwargs: Any) -> Any:
        extra = {**(_extra_files or {}), _DEVICE_FILE: b""}
        device = None if map_location is None else parse(map_location)
        module = real(f, None if device is None else cards.real_device(device), extra, *args, **kwargs)
        saved_on = extra.pop(_DEVICE_FILE).decode()
        if _extra_files:
            _extra_files.update(extra)
        return module.to(device or saved_on or HOST)

    scripts.wrap_script_saving(patches.wrap, save)
    patches.wrap(torch.jit, "load", load)


def _follow_moves(run: Run, cards: Cards, parse: Parse) -> None:
    """Let a storage be moved by itself, as a `map_location` function does."""

    def moved(storage: Any, device: torch.device) -> Any:
        if device == (cards.tags.of_storage(storage).device or HOST):
            return storage
        with modes.without_function_modes(), modes.without_kernel_modes():
            copy = storage if run.job.no_weights else storage.clone()
        cards.tags.put_storage(copy, Tag(None if device == HOST else device))
        return copy

    def mover(kind: str) -> Any:
        def move(storage: Any, device: Any = None, *_: Any, **__: Any) -> Any:
            current = parse(kind)
            return moved(storage, current if device is None else parse(device))

        return move

    for owner in (torch.UntypedStorage, torch.storage.TypedStorage):
        for kind in cards.known:
            (run.patches.replace if hasattr(owner, kind) else run.patches.add)(owner, kind, mover(kind))
        run.patches.replace(owner, "to", lambda storage, *, device, **_: moved(storage, parse(device)))
        run.patches.wrap(owner, "cpu", lambda real, storage: moved(real(storage), HOST))


def _follow_copies(run: Run, cards: Cards, parse: Parse) -> None:
    """Show a storage's card to the program, and keep it in copies. torch itself must see where it really is."""
    real_device: Any = torch.UntypedStorage.device

    def device(storage: Any) -> Any:
        callers = (
            owner for owner, frame in run.places.callers() if not frame.f_code.co_name.startswith(("dev", "is_"))
        )
        is_shown = (card := cards.tags.of_storage(storage).device) and next(callers, None) is not Owner.TORCH
        return card if is_shown else real_device.__get__(storage)

    def new(real: Any, /, *args: Any, **kwargs: Any) -> Any:
        if kwargs.get("device") is None or not is_card(place := parse(kwargs["device"])):
            return real(*args, **kwargs)
        storage = real(*args, **{**kwargs, "device": cards.real_device(place)})
        cards.tags.put_storage(storage, Tag(place))
        return storage

    def derived(real: Any, storage: Any, /, *args: Any) -> Any:
        result = real(storage, *args)
        tag = cards.tags.of_storage(storage)
        if tag.device and isinstance(result, torch.UntypedStorage):
            cards.tags.put_storage(result, tag)
            if args:  # a slice shares its memory
                cards.memory.change(storages.address_of(result), size=0)
        return result

    run.patches.add(torch.UntypedStorage, "device", property(device))
    run.patches.wrap(torch.UntypedStorage, "__new__", new)
    for name in ("clone", "__getitem__"):
        run.patches.wrap(torch.UntypedStorage, name, derived)


def _follow_processes(patches: Patches, cards: Cards) -> None:
    """Keep a tensor's card when multiprocessing sends it, by sending the card beside its memory."""
    reducers: Any = multiprocessing.reduction.ForkingPickler._extra_reducers  # type: ignore[attr-defined]
    real = reducers[torch.UntypedStorage]

    def reduce(storage: Any) -> Any:
        device = cards.tags.of_storage(storage).device
        if device is None:
            return real(storage)
        return _rebuilt, (*real(storage), device.index)

    reducers[torch.UntypedStorage] = reduce
    patches.callback(reducers.__setitem__, torch.UntypedStorage, real)


def _rebuilt(rebuild: Any, arguments: tuple[Any, ...], card: int) -> Any:
    storage = rebuild(*arguments)
    for cards in _running[-1:]:
        cards.tags.put_storage(storage, Tag(cards.card(card)))
    return storage


def _found_again(cards: Cards, tensor: torch.Tensor) -> torch.Tensor:
    """Return a tensor from DLPack with its tag. DLPack makes a new storage over the same memory."""
    if (tag := cards.tags.at_pointer(tensor.data_ptr())).device:
        cards.tags.put(tensor, tag)
        cards.memory.change(storages.storage_address(tensor), size=0)
    return tensor


def _follow_memory(patches: Patches, cards: Cards) -> None:
    """Count new parameters and resized storages. Sharding frees a parameter by resizing it."""

    def resize(real: Any, storage: Any, size: int) -> Any:
        result = real(storage, size)
        cards.memory.change(storages.address_of(storage), size)
        return result

    def new_parameter(real: Any, *args: Any, **kwargs: Any) -> Any:
        parameter = real(*args, **kwargs)
        cards.memory.change(storages.storage_address(parameter), role=PARAMETERS)
        return parameter

    patches.wrap(torch.UntypedStorage, "resize_", resize)
    patches.wrap(torch.nn.Parameter, "__new__", new_parameter)
