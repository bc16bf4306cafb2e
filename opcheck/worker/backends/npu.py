"""Huawei Ascend, through torch_npu."""

from __future__ import annotations

import contextlib
import importlib
import importlib.util
from typing import Callable, ClassVar, Mapping

from opcheck.worker.backends.base import Backend


class NpuBackend(Backend):
    variables: ClassVar[Mapping[str, str | None]] = {
        # Imported by hand in open(), so that a failure shows its own cause.
        "TORCH_DEVICE_BACKEND_AUTOLOAD": "0",
        # With the task queue on, errors come late, and operators after one are dropped in silence.
        "ASCEND_LAUNCH_BLOCKING": "1",
        # Compact errors lose their codes, and repeat a thread's first message.
        "TORCH_NPU_COMPACT_ERROR_OUTPUT": "0",
        # Each of these hides the fallback warnings.
        "RANK": None,
        "TORCH_NPU_WARNING_DISABLE": None,
        "TORCH_NPU_DISABLED_WARNING": None,
        # This would pass the NPU off as CUDA.
        "TORCH_TRANSFER_TO_NPU": None,
    }
    recorded = (
        "ACL_OP_INIT_MODE",
        "INF_NAN_MODE_ENABLE",
        "INF_NAN_MODE_FORCE_DISABLE",
        "TORCH_NPU_USE_COMPATIBLE_IMPL",
        "TORCH_NPU_FALLBACK_CPU_DISABLE",
    )

    def why_absent(self) -> str | None:
        if importlib.util.find_spec("torch_npu"):
            return None
        return "torch_npu is not installed"

    def open(self) -> None:
        if not self.why_absent():
            importlib.import_module("torch_npu")
        super().open()
        with contextlib.suppress(AttributeError):
            self.module.conv.allow_hf32 = False  # HF32 convolutions would read as wrong float32 ones

    def facts(self) -> dict[str, str]:
        torch_npu = importlib.import_module("torch_npu")
        questions: dict[str, Callable[[], object]] = {
            "chip": lambda: self.module.get_device_name(self.index),
            "torch_npu": lambda: torch_npu.__version__,
            "cann": lambda: torch_npu.npu.utils.get_cann_version("CANN"),
            "driver": lambda: torch_npu.npu.utils.get_cann_version("DRIVER"),
            "jit_compile": lambda: "off" if self.module.is_jit_compile_false() else "on",
            "inf_nan": lambda: "ieee" if torch_npu.npu.utils.is_support_inf_nan() else "saturates",
        }
        facts = {}
        for name, ask in questions.items():
            with contextlib.suppress(AttributeError, RuntimeError):  # older releases lack some of these calls
                facts[name] = str(ask())
        return {name: answer for name, answer in facts.items() if answer}
