from __future__ import annotations

import platform
from typing import ClassVar, Mapping

from opcheck.worker.backends.base import Backend


class CpuBackend(Backend):
    is_host = True
    # A broken plug-in would otherwise break `import torch`.
    variables: ClassVar[Mapping[str, str | None]] = {"TORCH_DEVICE_BACKEND_AUTOLOAD": "0"}
    recorded = ("ATEN_CPU_CAPABILITY",)

    def open(self) -> None:
        pass

    def synchronize(self) -> None:
        pass

    def facts(self) -> dict[str, str]:
        import torch

        capability = getattr(getattr(torch.backends, "cpu", None), "get_cpu_capability", str)()
        return {"chip": f"{platform.machine()} {capability}".strip()}
