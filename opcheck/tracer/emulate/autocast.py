"""Autocast for emulated tensors. torch's own autocast for a card casts nothing on the CPU.

A profile lists ATen operators. A function that is made of several is cast whole, as the operator that does its work.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch

from opcheck.torch_tools.tensors import map_leaves, tensors_in
from opcheck.tracer.emulate.machine import Machine
from opcheck.tracer.emulate.profile import AutocastLists
from opcheck.tracer.patches import argument, with_argument

_CAST_AS = {
    **dict.fromkeys(("__matmul__", "__rmatmul__"), "matmul"),
    **dict.fromkeys(("__pow__", "__rpow__"), "pow"),
    **dict.fromkeys(("__rdiv__", "__rtruediv__"), "reciprocal"),
    **dict.fromkeys(("lstm", "gru", "rnn_relu", "rnn_tanh"), "_cudnn_rnn"),
    "multi_head_attention_forward": "linear",
    "cross_entropy": "nll_loss",
    "interpolate": "upsample_bilinear2d",
    "normalize": "norm",
    "softmin": "softmax",
    "grid_sample": "grid_sampler",
}
_CASTABLE = (torch.float16, torch.bfloat16, torch.float32)
_BY_DEVICE = hasattr(torch, "get_autocast_dtype")  # before torch 2.4, every emulated device uses CUDA's switch


def _switch(machine: Machine) -> str:
    return machine.shown if _BY_DEVICE else "cuda"


def is_on(machine: Machine) -> bool:
    """Return whether autocast is on for the device that the program sees."""
    return torch.is_autocast_enabled(machine.shown) if _BY_DEVICE else torch.is_autocast_enabled()


def lower_dtype(machine: Machine) -> torch.dtype:
    """Return the narrow dtype that autocast casts to."""
    return torch.get_autocast_dtype(machine.shown) if _BY_DEVICE else torch.get_autocast_gpu_dtype()


def install(machine: Machine) -> None:
    """Send `autocast("cuda")` to the device that is shown. Where nothing translates it, it is noted and stays off."""

    def start(real: Any, context: Any, *args: Any, **kwargs: Any) -> None:
        device = argument(args, kwargs, 0, "device_type")
        if device in machine.profiles:
            enabled = argument(args, kwargs, 2, "enabled", True)
            if device != "cuda" and machine.is_written_for(device):
                machine.program_names(device)
            if (device != machine.shown or device == "cuda") and (enabled or is_on(machine)):
                machine.use(device, "torch.autocast", device, fails=False)
            if device == "cuda" != machine.shown and machine.porting == "native":
                args, kwargs = with_argument(args, kwargs, 2, "enabled", not _BY_DEVICE and is_on(machine))
            else:
                args, kwargs = with_argument(args, kwargs, 0, "device_type", _switch(machine))
        real(context, *args, **kwargs)

    def start_scaler(real: Any, scaler: Any, *args: Any, **kwargs: Any) -> None:
        if argument(args, kwargs, 0, "device", "cuda") == "cuda" and argument(args, kwargs, 5, "enabled", True):
            machine.use("cuda", "torch.amp.GradScaler", "cuda", fails=False)
        real(scaler, *args, **kwargs)

    machine.patches.wrap(torch.autocast, "__init__", start)
    if machine.patches.finds(torch.amp, "GradScaler"):
        machine.patches.wrap(torch.amp.GradScaler, "__init__", start_scaler)
    elif machine.lives_on_host:  # before torch 2.3 the CPU has no kernels for it, so it scales nothing
        machine.patches.wrap(
            torch.cuda.amp.GradScaler, "__init__", lambda real, new, *_, **__: real(new, enabled=False)
        )


def cast_arguments(
    machine: Machine, name: str, arguments: Any, cast: Callable[[torch.Tensor, torch.dtype], torch.Tensor]
) -> Any:
    """Return (args, kwargs) as the device's autocast would pass them on."""
    policy = _policy(machine.profile.autocast, name)
    args, kwargs = arguments
    if not policy or kwargs.get("out") is not None or any(type(v) is torch.dtype for v in (*args, *kwargs.values())):
        return arguments
    any_float32 = any(tensor.dtype == torch.float32 for tensor in tensors_in(arguments))
    wanted = torch.float32 if policy == "float32" or (policy == "widest" and any_float32) else lower_dtype(machine)
    done: dict[int, torch.Tensor] = {}  # attention asks whether its query is its key

    def change(value: Any) -> Any:
        if not isinstance(value, torch.Tensor) or value.dtype not in _CASTABLE or value.dtype == wanted:
            return value
        if id(value) not in done:
            done[id(value)] = cast(value, wanted)
        return done[id(value)]

    return map_leaves(change, arguments)


@functools.cache
def _policy(lists: Callable[[], AutocastLists], name: str) -> str:
    return next((policy for policy, names in vars(lists()).items() if _CAST_AS.get(name, name) in names), "")
