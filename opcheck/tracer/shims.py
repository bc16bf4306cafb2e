"""Stand-ins for torch.cuda, torch.npu and torch_npu, so that a script for either runs on a machine with neither."""

import contextlib
import functools
import importlib.abc
import importlib.machinery
import importlib.util
import sys
import time
import types
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch

from opcheck.core.dtypes import DTYPES
from opcheck.tracer.devices import Devices
from opcheck.tracer.places import Places
from opcheck.tracer.tags import Tag, Tags

Patch = Callable[[Any, str, Any], None]
_MEMORY = 64 * 2**30
_A100 = {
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
    "regs_per_multiprocessor": 65_536,
    "is_integrated": 0,
    "gcnArchName": "",
}
_NO_OPS = """init set_device synchronize empty_cache ipc_collect reset_peak_memory_stats reset_max_memory_allocated
    reset_accumulated_memory_stats set_per_process_memory_fraction set_stream set_rng_state set_rng_state_all
    manual_seed manual_seed_all seed seed_all set_sync_debug_mode set_compile_mode set_option"""
_ZEROS = "current_device memory_allocated max_memory_allocated memory_reserved max_memory_reserved utilization"


class _Stream(contextlib.nullcontext):  # type: ignore[type-arg]
    """Also an event: on the CPU, everything has happened by the time that it is asked."""

    def __init__(self, *_: Any, **__: Any) -> None:
        super().__init__(self)
        self._at = time.perf_counter()

    def record(self, *_: Any, **__: Any) -> "_Stream":
        self._at = time.perf_counter()
        return self

    wait = wait_stream = wait_event = record_event = record

    def synchronize(self) -> None:
        pass

    def query(self) -> bool:
        return True

    def elapsed_time(self, end: "_Stream") -> float:
        return max(1000 * (end._at - self._at), 1e-3)


def _members(kind: str) -> dict[str, Any]:
    """What torch.cuda and torch.npu have in common."""
    name = f"{kind} played by the CPU"
    card = types.SimpleNamespace(name=name, total_memory=_MEMORY, **_A100)
    answers: dict[str, Any] = {
        **dict.fromkeys(_NO_OPS.split()),
        **dict.fromkeys(_ZEROS.split(), 0),
        **dict.fromkeys(("is_bf16_supported", "is_tf32_supported"), True),
        "is_current_stream_capturing": False,
        "get_device_name": name,
        "get_device_capability": (8, 0),
        "get_device_properties": card,
        "mem_get_info": (_MEMORY, _MEMORY),
        "memory_stats": defaultdict(int),
        "memory_summary": "",
        "get_rng_state": torch.get_rng_state(),
        "get_rng_state_all": [torch.get_rng_state()],
    }
    members: dict[str, Any] = {key: lambda *_, value=value, **__: value for key, value in answers.items()}
    members |= dict.fromkeys(("Stream", "Event", "stream", "device", "current_stream", "default_stream"), _Stream)
    return members | {d.legacy: _legacy_type(kind, d.legacy) for d in DTYPES.values() if d.legacy}


def _legacy_type(kind: str, name: str) -> type:
    host_type = getattr(torch, name)

    class Meta(type):
        def __call__(cls, *args: Any, **_: Any) -> Any:
            return (args[0] if args and isinstance(args[0], torch.Tensor) else host_type(*args)).to(kind)

        def __instancecheck__(cls, value: Any) -> bool:
            return isinstance(value, host_type) and value.device.type == kind

    return Meta(name, (), {"__module__": f"torch.{kind}", "dtype": host_type.dtype, "is_cuda": kind == "cuda"})


def _for_outsiders(real: Any, played: Any) -> Callable[..., Any]:
    """torch itself is told the truth, or it would open the device. Its mixed precision alone must believe."""

    def answer(*args: Any, **kwargs: Any) -> Any:
        caller = sys._getframe(1).f_globals.get("__name__", "")
        inside = caller.startswith("torch.") and not caller.startswith(("torch.cuda.amp", "torch.amp"))
        return real(*args, **kwargs) if inside else played

    return answer


def install(patch: Patch, devices: Devices, tags: Tags, places: Places) -> None:
    if devices.real in (None, "mps"):
        _play_cuda(patch, devices)
    if "npu" in devices.played:
        _play_npu(patch, places)
    real_generator: Any = torch.Generator
    restore: Any = torch.serialization.default_restore_location

    class Meta(type(real_generator)):  # type: ignore[misc]
        def __instancecheck__(cls, value: Any) -> bool:
            return isinstance(value, real_generator)

    class Generator(real_generator, metaclass=Meta):  # type: ignore[misc]
        def __new__(cls, device: Any = "cpu") -> Any:
            if not devices.is_played(place := devices.parse(device)):
                return real_generator(device)
            generator = real_generator.__new__(cls, "cpu")
            generator.place = place
            return generator

        def __init__(self, device: Any = "cpu") -> None:
            pass

        device = property(lambda self: self.place)

    def restore_location(storage: Any, location: str) -> Any:
        if not location.startswith(devices.played):
            return restore(storage, location)
        tags.put_storage(storage, Tag(devices.parse(location)))
        return storage

    patch(torch, "Generator", Generator)
    patch(torch.serialization, "default_restore_location", restore_location)


def _play_cuda(patch: Patch, devices: Devices) -> None:
    for name, member in _members("cuda").items():
        if hasattr(torch.cuda, name):
            patch(torch.cuda, name, member)
    answers: dict[str, Any] = {"is_available": True, "device_count": 1}
    for name, played in answers.items():
        patch(torch.cuda, name, _for_outsiders(getattr(torch.cuda, name), played))
    patch(torch.Tensor, "pin_memory", lambda tensor, *_, **__: tensor)
    patch(torch.Tensor, "record_stream", lambda *_: None)
    for name in ("range_push", "range_pop", "mark"):
        patch(torch.cuda.nvtx, name, lambda *_: 0)
    if hasattr(torch, "accelerator") and devices.real is None:
        answers |= {"current_accelerator": torch.device("cuda"), "current_device_index": 0}
        for name, played in {**answers, "synchronize": None, "set_device_index": None, "empty_cache": None}.items():
            if hasattr(torch.accelerator, name):
                patch(torch.accelerator, name, _for_outsiders(getattr(torch.accelerator, name), played))
    if not hasattr(torch.amp, "GradScaler"):  # before torch 2.3 the CPU has no kernels for it, so it scales nothing
        start_scaler: Any = torch.cuda.amp.GradScaler.__init__
        patch(torch.cuda.amp.GradScaler, "__init__", lambda scaler, *_, **__: start_scaler(scaler, enabled=False))
    set_default_type = torch.set_default_tensor_type

    def set_default_tensor_type(kind: Any) -> None:
        device, dtype = devices.legacy_type(kind)
        torch.set_default_device(device if device.type != "cpu" else None)
        set_default_type(torch.empty(0, dtype=dtype, device="cpu").type())

    patch(torch, "set_default_tensor_type", set_default_tensor_type)


def _play_npu(patch: Patch, places: Places) -> None:
    """Libraries are not told of it, since they would call fused operators that only a real torch_npu has."""
    npu = _Shim("torch.npu")
    vars(npu).update(_members("npu"))
    settings = {name: types.SimpleNamespace() for name in ("config", "conv", "matmul")}
    amp = _Shim("torch.npu.amp")
    vars(amp).update(autocast=torch.cuda.amp.autocast, GradScaler=torch.cuda.amp.GradScaler)
    vars(npu).update(settings, amp=amp, is_available=places.caller_is_user, _is_in_bad_fork=lambda: False)
    vars(npu).update(device_count=lambda: int(places.caller_is_user()), is_initialized=lambda: False)
    patch(torch, "npu", npu)

    def to_npu(thing: Any, device: Any = None, *_: Any, **__: Any) -> Any:
        return thing.to(f"npu:{device}" if isinstance(device, int) else device or "npu")

    patch(torch.Tensor, "npu", to_npu)
    patch(torch.nn.Module, "npu", to_npu)
    patch(torch.Tensor, "is_npu", property(lambda tensor: tensor.device.type == "npu"))
    # Its autocast has CUDA's policy, so it borrows CUDA's switch.
    patch(torch.autocast, "__init__", _npu_as_cuda(torch.autocast.__init__, at=1))
    for name in ("is_autocast_enabled", "get_autocast_dtype"):
        if hasattr(torch, name):
            patch(torch, name, _npu_as_cuda(getattr(torch, name), at=0))
    find_spec = importlib.util.find_spec

    def hiding_torch_npu(name: str, package: str | None = None) -> Any:
        return None if name == "torch_npu" and not places.caller_is_user() else find_spec(name, package)

    patch(importlib.util, "find_spec", hiding_torch_npu)
    patch(sys, "meta_path", [_TorchNpuFinder(npu, places), *sys.meta_path])


def _npu_as_cuda(function: Any, at: int) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if kwargs.get("device_type") == "npu":
            kwargs["device_type"] = "cuda"
        return function(*("cuda" if i == at and value == "npu" else value for i, value in enumerate(args)), **kwargs)

    return call


class _Shim(types.ModuleType):
    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"{self.__name__}.{name} needs a real NPU: here the CPU only plays one")


class _TorchNpuFinder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    _MODULES = ("", ".npu", ".npu.amp", ".contrib", ".contrib.transfer_to_npu")

    def __init__(self, npu: types.ModuleType, places: Places) -> None:
        self._npu, self._places = npu, places

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name.partition(".")[0] != "torch_npu":
            return None
        if name.removeprefix("torch_npu") not in self._MODULES or not self._places.caller_is_user():
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        return importlib.machinery.ModuleSpec(name, self, is_package=True)

    def create_module(self, spec: Any) -> types.ModuleType:
        return {"torch_npu.npu": self._npu, "torch_npu.npu.amp": self._npu.amp}.get(spec.name) or _Shim(spec.name)

    def exec_module(self, module: types.ModuleType) -> None:
        if module.__name__ == "torch_npu":
            vars(module).update(npu=self._npu, __version__=torch.__version__.partition("+")[0])
