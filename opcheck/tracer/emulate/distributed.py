"""Lets an NCCL or HCCL job run on emulated cards. Gloo carries its collectives."""

import atexit
import sys
import time
from typing import Any

import torch

from opcheck.torch_tools import modes, process_groups
from opcheck.tracer.emulate.conversions import moved_to
from opcheck.tracer.emulate.machine import Machine
from opcheck.tracer.patches import argument, with_argument
from opcheck.tracer.places import Owner

# Seconds. Gloo's threads free their last tensors after the wait has returned, and abort if Python has ended by then.
_GLOO_S_LAST_WORK = 0.1


def install(machine: Machine) -> None:
    if not torch.distributed.is_available():
        return
    patches, c10d = machine.patches, torch.distributed.distributed_c10d
    asked: list[str] = []

    def backend_for(name: Any) -> Any:
        """Return the backend that really runs when the program asks for this one."""
        text = "" if name is None else str(name).lower()
        devices = [kind for kind, one in machine.profiles.items() if one.collectives and one.collectives in text]
        if text not in ("", "undefined") and not devices:
            return name
        for device in devices:
            if device != "cuda" and machine.is_written_for("npu"):
                machine.program_names(device)
            if (device != machine.shown or device == "cuda") and machine.places.caller() is not Owner.TORCH:
                machine.use(device, machine.profiles[device].collectives)
        if machine.is_emulated and not asked:
            atexit.register(time.sleep, _GLOO_S_LAST_WORK)
        asked.append(text)
        return "gloo" if machine.is_emulated else machine.profile.collectives if devices else name

    def creating_group(position: int) -> Any:
        def create(real: Any, *args: Any, **kwargs: Any) -> Any:
            backend = argument(args, kwargs, position, "backend")
            if backend is not None or position == 0:
                args, kwargs = with_argument(args, kwargs, position, "backend", backend_for(backend))
            if (device := kwargs.pop("device_id", None)) is not None and not machine.is_emulated:
                kwargs["device_id"] = machine.parse(device)
            if machine.is_emulated:
                kwargs.pop("pg_options", None)
            return real(*args, **kwargs)

        return create

    meshes = sys.modules.get("torch.distributed.device_mesh")
    patches.wrap(c10d, "init_process_group", creating_group(0), torch.distributed, meshes)
    patches.wrap(c10d, "new_group", creating_group(2), torch.distributed, meshes)
    _translate_meshes(machine)
    process_groups.remember_reduce_ops(patches.wrap)
    if not machine.is_emulated:
        return
    patches.set_variable("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    patches.replace(c10d, "barrier", _barrier, torch.distributed)
    if machine.profile.collectives:
        defaults = getattr(c10d.Backend, "default_device_backend_map", {})
        patches.replace(
            c10d.Backend, "default_device_backend_map", {**defaults, machine.shown: machine.profile.collectives}
        )
    patches.replace(torch.distributed, "is_nccl_available", lambda: machine.is_available("cuda"))
    patches.wrap(
        torch.distributed,
        "get_backend",
        lambda real, *args, **kwargs: (machine.profile.collectives if asked else None) or real(*args, **kwargs),
    )
    patches.wrap(torch.nn.parallel.DistributedDataParallel, "__init__", _wrap_where_it_lives)


def _translate_meshes(machine: Machine) -> None:
    def start(real: Any, mesh: Any, /, *args: Any, **kwargs: Any) -> None:
        device = machine.parse(argument(args, kwargs, 0, "device_type")).type
        args, kwargs = with_argument(args, kwargs, 0, "device_type", device)
        real(mesh, *args, **kwargs)

    if machine.patches.finds(torch.distributed, "device_mesh"):
        machine.patches.wrap(torch.distributed.device_mesh.DeviceMesh, "__init__", start)


def _wrap_where_it_lives(real: Any, wrapper: Any, module: Any, *args: Any, **kwargs: Any) -> None:
    """Let DistributedDataParallel see where the weights really are, since it hands them to C++."""
    cards = argument(args, kwargs, 0, "device_ids")
    args, kwargs = with_argument(args, kwargs, 0, "device_ids", None)
    args, kwargs = with_argument(args, kwargs, 1, "output_device", None)
    with modes.without_function_modes():
        real(wrapper, module, *args, **kwargs)
    if cards:  # it moves each input to its card
        wrapper.register_forward_pre_hook(lambda _, *given: moved_to(given, cards[0]), with_kwargs=True)


def _barrier(group: Any = None, async_op: bool = False, *_: Any, **__: Any) -> Any:
    """Wait for all ranks, and return as `barrier` does. torch's own would make a tensor on the absent card."""
    with modes.without_function_modes(), modes.without_kernel_modes():
        return torch.distributed.all_reduce(torch.zeros(1, device="cpu"), group=group, async_op=async_op)
