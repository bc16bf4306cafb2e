"""mps, xpu, and any device that a plug-in registers."""

from __future__ import annotations

import importlib
import importlib.util
from typing import ClassVar, Mapping

from opcheck.worker.backends.base import Absent, Backend


class PluginBackend(Backend):
    variables: ClassVar[Mapping[str, str | None]] = {"PYTORCH_DEBUG_XPU_FALLBACK": "1"}
    recorded = ("PYTORCH_ENABLE_MPS_FALLBACK", "PYTORCH_ENABLE_XPU_FALLBACK")

    def set_environment(self) -> None:
        if self.kind in ("mps", "xpu") or importlib.util.find_spec(f"torch_{self.kind}"):
            self.variables = {**self.variables, "TORCH_DEVICE_BACKEND_AUTOLOAD": "0"}  # type: ignore[misc]
        super().set_environment()

    def open(self) -> None:
        if self.kind == "meta":
            raise Absent("the meta device computes nothing, so it has no support to measure")
        if importlib.util.find_spec(f"torch_{self.kind}"):
            importlib.import_module(f"torch_{self.kind}")
        super().open()

    def facts(self) -> dict[str, str]:
        facts = {"chip": self.module.get_device_name(self.index)} if hasattr(self.module, "get_device_name") else {}
        if importlib.util.find_spec(f"torch_{self.kind}"):
            facts[f"torch_{self.kind}"] = str(getattr(importlib.import_module(f"torch_{self.kind}"), "__version__", ""))
        return facts
