"""Keeps a tensor on its emulated card when its memory is saved, pickled, sent to a process or shared."""

import functools
import multiprocessing.reduction
from typing import Any

import torch
import torch.multiprocessing.reductions
import torch.utils.dlpack

from opcheck.torch_tools import modes, scripts, storages
from opcheck.tracer.emulate.machine import HOST, Machine
from opcheck.tracer.memory import PARAMETERS
from opcheck.tracer.tags import Tag

_DEVICE_FILE = "opcheck_device"
_machines: list[Machine] = []  # the one that is running, for a storage that is being unpickled


def install(machine: Machine) -> None:
    _machines.append(machine)
    machine.patches.callback(_machines.remove, machine)
    _follow_files(machine)
    _follow_memory(machine)
    storages.wrap_wrapper_creation(machine.patches.wrap, functools.partial(_wrapper_at_home, machine))
    if machine.is_emulated and machine.lives_on_host:
        _follow_moves(machine)
        _follow_processes(machine)
        _follow_script_files(machine)
        storages.wrap_dlpack_import(machine.patches.wrap, lambda real, *args: _found_again(machine, real(*args)))


def _wrapper_at_home(machine: Machine, real: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Make a wrapper where its parts really live. It takes its device from one of them, and no mode sees it do so."""
    if isinstance(device := kwargs.get("device"), torch.device):
        kwargs["device"] = machine.home(device)
    return real(*args, **kwargs)


def _follow_files(machine: Machine) -> None:
    """Keep a tensor's card when it is saved or pickled. The file names the device of each storage."""

    def location_tag(real: Any, storage: Any) -> Any:
        device = machine.tags.of_storage(storage).device
        if device is None:
            return real(storage)
        if machine.emulates(device):
            machine.ledger.say("saved from an emulated card", True)
        return str(device)

    def restore(real: Any, storage: Any, location: str) -> Any:
        if location.partition(":")[0] not in machine.profiles:
            return real(storage, location)
        device = machine.parse(location)
        storage = real(storage, str(machine.home(device)))
        machine.tags.put_storage(storage, Tag(device))
        return storage

    machine.patches.wrap(torch.serialization, "location_tag", location_tag)
    machine.patches.wrap(torch.serialization, "default_restore_location", restore)


def _follow_script_files(machine: Machine) -> None:
    """Keep the card of a saved TorchScript module, in an extra file of its archive."""

    def save(real: Any, module: Any, *args: Any, _extra_files: dict[str, Any] | None = None) -> Any:
        places = {machine.where(tensor) for tensor in scripts.tensors_of_script(module)} - {HOST}
        own = {_DEVICE_FILE: str(places.pop())} if places else {}
        return real(module, *args, _extra_files={**(_extra_files or {}), **own})

    def load(real: Any, f: Any, map_location: Any = None, _extra_files: Any = None, *args: Any, **kwargs: Any) -> Any:
        extra = {**(_extra_files or {}), _DEVICE_FILE: b""}
        device = None if map_location is None else machine.parse(map_location)
        module = real(f, None if device is None else machine.home(device), extra, *args, **kwargs)
        saved_on = extra.pop(_DEVICE_FILE).decode()
        if _extra_files:
            _extra_files.update(extra)
        return module.to(device or saved_on or HOST)

    scripts.wrap_script_saving(machine.patches.wrap, save)
    machine.patches.wrap(torch.jit, "load", load)


def _follow_moves(machine: Machine) -> None:
    """Let a storage be moved to a card by itself, as a `map_location` function does."""

    def moved(storage: Any, device: torch.device) -> Any:
        if device == (machine.tags.of_storage(storage).device or HOST):
            return storage
        with modes.without_function_modes(), modes.without_kernel_modes():
            copy = storage if machine.job.no_weights else storage.clone()
        machine.tags.put_storage(copy, Tag(None if device == HOST else device))
        return copy

    def mover(kind: str) -> Any:
        def move(storage: Any, device: Any = None, *_: Any, **__: Any) -> Any:
            current = machine.parse(kind)
            return moved(storage, current if device is None else machine.parse(device))

        return move

    for owner in (torch.UntypedStorage, torch.storage.TypedStorage):
        machine.patches.replace(owner, "cuda", mover("cuda"))
        machine.patches.add(owner, "npu", mover("npu"))
        machine.patches.replace(owner, "to", lambda storage, *, device, **_: moved(storage, machine.parse(device)))


def _follow_processes(machine: Machine) -> None:
    """Keep a tensor's card when multiprocessing sends it, by sending the card beside its memory."""
    reducers: Any = multiprocessing.reduction.ForkingPickler._extra_reducers  # type: ignore[attr-defined]
    real = reducers[torch.UntypedStorage]

    def reduce(storage: Any) -> Any:
        device = machine.tags.of_storage(storage).device
        return real(storage) if device is None else (_rebuilt, (*real(storage), device.index))

    reducers[torch.UntypedStorage] = reduce
    machine.patches.callback(reducers.__setitem__, torch.UntypedStorage, real)


def _rebuilt(rebuild: Any, arguments: tuple[Any, ...], card: int) -> Any:
    storage = rebuild(*arguments)
    for machine in _machines[-1:]:
        machine.tags.put_storage(storage, Tag(machine.card(card)))
    return storage


def _found_again(machine: Machine, tensor: torch.Tensor) -> torch.Tensor:
    """Return a tensor from DLPack with its tag. DLPack makes a new storage over the same memory."""
    if (tag := machine.tags.at_pointer(tensor.data_ptr())).device:
        machine.tags.put(tensor, tag)
        machine.tags.memory.change(storages.storage_address(tensor), size=0)
    return tensor


def _follow_memory(machine: Machine) -> None:
    """Count new parameters and resized storages. Sharding frees a parameter by resizing it."""
    memory = machine.tags.memory

    def resize(real: Any, storage: Any, size: int) -> Any:
        result = real(storage, size)
        memory.change(storages.address_of(storage), size)
        return result

    def new_parameter(real: Any, *args: Any, **kwargs: Any) -> Any:
        parameter = real(*args, **kwargs)
        memory.change(storages.storage_address(parameter), role=PARAMETERS)
        return parameter

    machine.patches.wrap(torch.UntypedStorage, "resize_", resize)
    machine.patches.wrap(torch.nn.Parameter, "__new__", new_parameter)
