"""The functions and classes that torch.cuda, torch.npu and torch.mps have in common, for an emulated card."""

import functools
import types
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch

from opcheck.core.dtypes import DTYPES
from opcheck.core.job import CHIP_QUESTION
from opcheck.torch_tools import modes
from opcheck.tracer.emulate.inert import Inert, do_nothing, returning
from opcheck.tracer.emulate.machine import Machine
from opcheck.tracer.emulate.streams import graph_api, stream_api
from opcheck.tracer.places import Owner

CARD_MEMORY = 64 * 2**30
_NO_OPS = """init synchronize empty_cache ipc_collect reset_peak_memory_stats reset_max_memory_allocated
    reset_max_memory_cached reset_accumulated_memory_stats set_per_process_memory_fraction set_rng_state
    set_rng_state_all manual_seed manual_seed_all seed seed_all set_sync_debug_mode _lazy_init _sleep"""
_ZEROS = """utilization memory_usage temperature power_draw clock_rate get_sync_debug_mode current_blas_handle
    device_memory_used"""
_MEMORY_NOW = "memory_allocated memory_reserved memory_cached current_allocated_memory driver_allocated_memory"
_MEMORY_AT_PEAK = "max_memory_allocated max_memory_reserved max_memory_cached"


@functools.lru_cache(maxsize=1)
def card_api(machine: Machine) -> dict[str, Any]:
    """Return the members of a device's module, by name. The modules share them, so they accept each other's streams."""

    def index_of(device: Any) -> int:
        return machine.card(device if isinstance(device, int | None) else machine.parse(device).index).index

    def set_device(device: Any) -> None:
        machine.current_card = index_of(device)

    class OnCard(Inert):
        def __init__(self, device: Any = None) -> None:
            self.idx = index_of(device)

        def __enter__(self) -> None:
            self._before, machine.current_card = machine.current_card, self.idx

        def __exit__(self, *_: Any) -> None:
            machine.current_card = self._before

    class OnCardOf(OnCard):
        def __init__(self, obj: Any) -> None:
            super().__init__(machine.where(obj) if isinstance(obj, torch.Tensor) else None)

    def in_use(*_: Any, **__: Any) -> int:
        return machine.tags.memory.in_use(machine.current_card)

    def rng_state(*_: Any, **__: Any) -> torch.Tensor:
        with modes.without_function_modes(), modes.without_kernel_modes():
            return torch.zeros(16, dtype=torch.uint8, device="cpu")  # a card's state is a seed and an offset

    def card_name(*_: Any, **__: Any) -> str:
        names = machine.profile.card_names
        return names.get(machine.job.chip) or next(iter(names.values()))

    def has_bfloat16(*_: Any, **__: Any) -> bool:
        if machine.places.caller() is not Owner.TORCH:
            machine.uses.note("api", CHIP_QUESTION)
        return machine.job.chip not in machine.profile.without_bfloat16

    return {
        **stream_api(machine),
        **graph_api(machine),
        **dict.fromkeys(_NO_OPS.split(), do_nothing),
        **dict.fromkeys(_ZEROS.split(), returning(0)),
        **dict.fromkeys(_MEMORY_NOW.split(), in_use),
        **dict.fromkeys(_MEMORY_AT_PEAK.split(), lambda *_, **__: machine.tags.memory.peak_bytes),
        **dict.fromkeys(("memory_stats", "memory_stats_as_nested_dict"), lambda *_, **__: defaultdict(int)),
        **dict.fromkeys(("host_memory_stats", "host_memory_stats_as_nested_dict"), lambda: defaultdict(int)),
        "device": OnCard,
        "device_of": OnCardOf,
        **dict.fromkeys(("is_tf32_supported", "can_device_access_peer"), returning(True)),
        "is_bf16_supported": has_bfloat16,
        "current_device": lambda: machine.current_card,
        "set_device": set_device,
        "get_device_name": card_name,
        "get_device_capability": returning((8, 0)),
        "get_device_properties": lambda *_, **__: types.SimpleNamespace(name=card_name(), **_PROPERTIES),
        "mem_get_info": lambda *_, **__: (max(CARD_MEMORY - in_use(), 0), CARD_MEMORY),
        "recommended_max_memory": returning(CARD_MEMORY),
        "get_per_process_memory_fraction": returning(1.0),
        "get_allocator_backend": returning("native"),
        "memory_summary": returning(""),
        "memory_snapshot": lambda *_, **__: [],
        "get_rng_state": rng_state,
        "get_rng_state_all": lambda: [rng_state() for _ in range(machine.card_count())],
        "initial_seed": torch.initial_seed,
    }


# Those of an A100, and the two that only an NPU has.
_PROPERTIES = {
    "total_memory": CARD_MEMORY,
    "major": 8,
    "minor": 0,
    "multi_processor_count": 108,
    "max_threads_per_multi_processor": 2048,
    "warp_size": 32,
    "clock_rate": 1_410_000,
    "memory_clock_rate": 1_215_000,
    "memory_bus_width": 5120,
    "L2_cache_size": 40 * 2**20,
    "shared_memory_per_block": 49_152,
    "shared_memory_per_block_optin": 166_912,
    "regs_per_multiprocessor": 65_536,
    "is_integrated": 0,
    "is_multi_gpu_board": 0,
    "gcnArchName": "",
    "uuid": "00000000-0000-0000-0000-000000000000",
    "cube_core_num": 20,
    "vector_core_num": 40,
}


def tensor_types(device: str) -> dict[str, type]:
    """Return `FloatTensor` and its kin, for one type of device."""
    return {dtype.legacy: _tensor_type(device, dtype.legacy) for dtype in DTYPES.values() if dtype.legacy}


def _tensor_type(device: str, name: str) -> type:
    host_type = getattr(torch, name)

    class Meta(type):
        def __call__(cls, *args: Any, **_: Any) -> Any:
            return (args[0] if args and isinstance(args[0], torch.Tensor) else host_type(*args)).to(device)

        def __instancecheck__(cls, value: Any) -> bool:
            return isinstance(value, host_type) and getattr(value, f"is_{device}")

    members = {member: getattr(host_type, member) for member in dir(host_type) if not member.startswith("_")}
    facts = {"dtype": host_type.dtype, "layout": torch.strided, "is_sparse": False, "is_cuda": device == "cuda"}
    return Meta(name, (), {**members, **facts, "__module__": f"torch.{device}"})


def noting(member: Any, note: Callable[[], None]) -> Any:
    """Return a function or a class that calls `note` first, and otherwise acts as `member`."""
    if not isinstance(member, type):

        def call(*args: Any, **kwargs: Any) -> Any:
            note()
            return member(*args, **kwargs)

        return functools.wraps(member)(call)

    class Meta(type(member)):  # type: ignore[misc]
        def __instancecheck__(cls, value: Any) -> bool:
            return isinstance(value, member) if cls is noted else bool(super().__instancecheck__(value))

        def __subclasscheck__(cls, other: Any) -> bool:
            return issubclass(other, member) if cls is noted else bool(super().__subclasscheck__(other))

        def __call__(cls, *args: Any, **kwargs: Any) -> Any:
            note()
            return super().__call__(*args, **kwargs)

    noted = Meta(member.__name__, (member,), {})
    return noted
