"""torch.cuda and its relatives. Each use is noted, since another target may lack it."""

import functools
import sys
import types
from collections.abc import Callable
from typing import Any

import torch

from opcheck.tracer.emulate.card_api import card_api, noting, tensor_types
from opcheck.tracer.emulate.cuda import watched
from opcheck.tracer.emulate.inert import Inert, do_nothing, returning
from opcheck.tracer.emulate.machine import Machine
from opcheck.tracer.places import Owner

_SUBMODULES = ("random", "memory", "graphs", "streams")  # they hold members of torch.cuda under the same names
_OF_OTHER_DEVICES = ("current_allocated_memory", "driver_allocated_memory", "recommended_max_memory")
_OWN_SUBMODULES: dict[str, dict[str, Any]] = {
    "nvtx": {
        **dict.fromkeys(("range_push", "range_pop", "range_start", "range_end", "mark"), returning(0)),
        "range": Inert,
    },
    "nccl": {"version": returning((2, 28, 9)), "is_available": returning(True)},
    "profiler": {"start": do_nothing, "stop": do_nothing, "profile": Inert},
    "memory": dict.fromkeys(("_record_memory_history", "_dump_snapshot", "_set_allocator_settings"), do_nothing),
}
_RUNTIME = types.SimpleNamespace(cudaProfilerStart=returning(0), cudaProfilerStop=returning(0))
_ONLY_CUDA: dict[str, Any] = {
    "CUDAPluggableAllocator": type("Allocator", (Inert,), {"allocator": do_nothing}),
    "caching_allocator_disabled": Inert,
    "cudart": returning(_RUNTIME),
    "get_arch_list": lambda: ["sm_80"],
    "get_gencode_flags": returning("-gencode compute=compute_80,code=sm_80"),
    "list_gpu_processes": returning(""),
    **dict.fromkeys(("caching_allocator_alloc", "current_solver_handle"), returning(0)),
    **dict.fromkeys(("caching_allocator_delete", "caching_allocator_enable", "change_current_allocator"), do_nothing),
    **dict.fromkeys(("reset_accumulated_host_memory_stats", "reset_peak_host_memory_stats", "check_error"), do_nothing),
}
# Seeing a card, Hugging Face's libraries would download kernels that the CPU cannot run.
_NO_DOWNLOADED_KERNELS = {"USE_HUB_KERNELS": "0", "DISABLE_KERNEL_MAPPING": "1"}


def install(machine: Machine) -> None:
    if machine.real == "cuda" and machine.shown == "cuda":
        return
    for name, value in _NO_DOWNLOADED_KERNELS.items():
        machine.patches.set_variable(name, value)
    members = {name: member for name, member in card_api(machine).items() if name not in _OF_OTHER_DEVICES}
    members |= {**_ONLY_CUDA, "CUDAGraph": members.pop("Graph")}
    members |= watched.members(machine, members)
    if not machine.is_emulated:  # the card is real, so its own module answers
        members |= {name: member for name, member in vars(getattr(torch, machine.shown)).items() if name in members}
    for name, member in members.items():
        _replace(machine, torch.cuda, name, member)
    for part, own in _OWN_SUBMODULES.items():
        __import__(f"torch.cuda.{part}")
        for name, member in own.items():
            _replace(machine, getattr(torch.cuda, part), name, member)
    for name, kind in tensor_types("cuda").items():
        machine.patches.replace(torch.cuda, name, kind)
    _answer_questions(machine)
    watched.install_version(machine)


def _replace(machine: Machine, module: Any, name: str, member: Any) -> None:
    def note() -> None:
        if machine.places.caller() is not Owner.TORCH and not name.startswith("_lazy"):
            machine.use("cuda", f"{module.__name__}.{name}")

    emulated, aliases = noting(member, note), [sys.modules[f"torch.cuda.{part}"] for part in _SUBMODULES]
    if machine.real == "cuda" and not isinstance(getattr(module, name, None), type):  # torch still has a card to drive
        machine.patches.wrap(module, name, functools.partial(_real_for_torch_cuda, emulated), *aliases)
    else:
        machine.patches.replace(module, name, emulated, *aliases)


def _real_for_torch_cuda(emulated: Any, real: Any, /, *args: Any, **kwargs: Any) -> Any:
    caller = sys._getframe(2).f_globals.get("__name__", "")
    is_driver = caller.startswith("torch.cuda") or real.__name__ == "_lazy_init"
    return (real if is_driver else emulated)(*args, **kwargs)


def _answer_questions(machine: Machine) -> None:
    """Tell the program whether CUDA is there. torch itself gets the true answer, or it would open a card."""

    def asked(answer: Callable[[bool], Any]) -> Callable[..., Any]:
        return lambda real, *args: real(*args) if machine.torch_is_calling() else answer(machine.is_available("cuda"))

    wrap = machine.patches.wrap
    wrap(torch.cuda, "is_available", asked(bool))
    wrap(torch.cuda, "device_count", asked(lambda is_there: machine.card_count() if is_there else 0))
    wrap(torch.backends.cuda, "is_built", asked(bool))
    wrap(torch.backends.cudnn, "is_available", asked(bool))
    wrap(torch.backends.cudnn, "version", asked(lambda is_there: 91_000 if is_there else None))
    machine.patches.replace(torch.cuda, "default_generators", (torch.default_generator,) * 16)
