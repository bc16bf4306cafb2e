"""Where libraries look for CUDA without asking torch. An option that needs it is noted, and the run goes on."""

import sys
from typing import Any

from opcheck.core.circumstances import Given
from opcheck.tracer.profiles.translator import Translator


def install(translator: Translator) -> None:
    def patch_trainer(arguments: Any) -> None:
        translator.run.patches.wrap(arguments, "is_torch_tf32_available", has_tf32)

    def has_tf32(real: Any) -> Any:
        options = sys._getframe(2).f_locals.get("self")
        if getattr(options, "tf32", None) is True:
            translator.uses.note("api", "TrainingArguments", Given.OPTION, "tf32=True", is_asked_by_user=True)
            return True
        return real()

    def show_gpus(module: Any) -> None:
        manager = module.NvidiaGPUAcceleratorManager
        translator.run.patches.replace(
            manager, "get_current_node_num_accelerators", staticmethod(translator.cards.count)
        )

    translator.run.after_import("transformers.training_args", patch_trainer)
    if translator.cards.shown == "cuda" and translator.cards.is_emulated:  # Ray asks NVIDIA's driver, and not torch
        translator.run.after_import("ray._private.accelerators.nvidia_gpu", show_gpus)
