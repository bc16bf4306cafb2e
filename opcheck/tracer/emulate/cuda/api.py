"""torch.cuda and its relatives. Each use is noted, since another target may lack it."""

import functools
import sys
import types
from collections.abc import Callable
from typing import Any

import torch

from opcheck.tracer.emulate.card_api import Graph, Inert, card_api, do_nothing, noting, returning, tensor_types
from opcheck.tracer.emulate.cuda import watched
from opcheck.tracer.emulate.machine import Machine
from opcheck.tracer.places import Owner

_SUBMODULES = ("random", "memory", "graphs", "streams")  # they hold members of torch.cuda under the same names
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
    "CUDAGraph": Graph,
    "CUDAPluggableAllocator": Inert,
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
    members = {**card_api(machine), **_ONLY_CUDA}
    members |= watched.members(machine, members)
    if not machine.is_emulated:  # the card is real, so its own module answers
        members |= {name: member for name, member in vars(getattr(torch, machine.shown)).items() if name in members}
    for name, member in members.items():
        for module in (torch.cuda, *(sys.modules.get(f"torch.cuda.{part}") for part in _SUBMODULES)):
            _replace(machine, module, name, member, f"torch.cuda.{name}")
    for part, own in _OWN_SUBMODULES.items():
        __import__(f"torch.cuda.{part}")
        for name, member in own.items():
            _replace(machine, getattr(torch.cuda, part), name, member, f"torch.cuda.{part}.{name}")
    for name, kind in tensor_types("cuda").items():
        machine.patches.set(torch.cuda, name, kind)
    _answer_questions(machine)
    watched.install_version(machine)


def _replace(machine: Machine, module: Any, name: str, member: Any, api: str) -> None:
    real = getattr(module, name, None)
    if real is None:
        return

    def note() -> None:
        if machine.places.caller() is not Owner.TORCH and not name.startswith("_lazy"):
            machine.use("cuda", api)

    emulated = noting(member, note)
    if not isinstance(emulated, type):
        emulated = functools.wraps(real)(emulated)
    if machine.real == "cuda" and not isinstance(emulated, type):  # torch still has a real card to drive
        emulated = functools.partial(_real_for_torch_cuda, real, emulated)
    machine.patches.set(module, name, emulated)


def _real_for_torch_cuda(real: Any, emulated: Any, *args: Any, **kwargs: Any) -> Any:
    caller = sys._getframe(1).f_globals.get("__name__", "")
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
    machine.patches.set(torch.cuda, "default_generators", (torch.default_generator,) * 16)
