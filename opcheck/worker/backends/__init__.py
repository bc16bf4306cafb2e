"""One class a kind of device. None imports torch until it is opened: the environment must be set first."""

from __future__ import annotations

from opcheck.worker.backends.base import Backend
from opcheck.worker.backends.cpu import CpuBackend
from opcheck.worker.backends.cuda import CudaBackend
from opcheck.worker.backends.npu import NpuBackend
from opcheck.worker.backends.plugin import PluginBackend

_BY_TYPE: dict[str, type[Backend]] = {"cpu": CpuBackend, "cuda": CudaBackend, "npu": NpuBackend}


def backend_for(device: str) -> Backend:
    """Return the backend for a device such as `npu:1`."""
    return _BY_TYPE.get(device.partition(":")[0], PluginBackend)(device)
