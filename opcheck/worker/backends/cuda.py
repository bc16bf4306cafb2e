from __future__ import annotations

from typing import ClassVar, Mapping

from opcheck.worker.backends.base import Backend


class CudaBackend(Backend):
    variables: ClassVar[Mapping[str, str | None]] = {
        "TORCH_DEVICE_BACKEND_AUTOLOAD": "0",
        "CUDA_LAUNCH_BLOCKING": "1",
        "NVIDIA_TF32_OVERRIDE": "0",  # TF32 convolutions would read as wrong float32 ones
    }

    def why_absent(self) -> str | None:
        import torch

        if not (torch.version.cuda or torch.version.hip):
            return f"torch {torch.__version__} was built without CUDA"
        if torch.cuda.is_available():
            return None
        return "torch finds no CUDA device"

    def facts(self) -> dict[str, str]:
        import torch

        toolkit = {"rocm": str(torch.version.hip)} if torch.version.hip else {"cuda": str(torch.version.cuda)}
        return {
            "chip": torch.cuda.get_device_name(self.index),
            "family": "sm_{}{}".format(*torch.cuda.get_device_capability(self.index)),
            **toolkit,
            "cudnn": str(torch.backends.cudnn.version()),
        }
