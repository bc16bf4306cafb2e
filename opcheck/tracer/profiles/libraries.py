"""Where libraries look for CUDA without asking torch. An option that needs it is noted, and the run goes on."""

import os
import subprocess
import sys
from typing import Any

from opcheck.core.circumstances import Given
from opcheck.core.facts import MadeUp
from opcheck.core.tools import ONNX_PROVIDERS, STARTS_NVIDIA_SMI
from opcheck.core.use_names import HUB_KERNEL, NVIDIA_SMI, ONNX_SESSION
from opcheck.tracer.guards import is_call_guarded
from opcheck.tracer.handover import refuse
from opcheck.tracer.patches import argument, with_argument
from opcheck.tracer.places import Owner
from opcheck.tracer.profiles.stubs import Stub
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
    _watch_tools(translator)
    if translator.cards.shown == "cuda" and translator.cards.is_emulated:  # Ray asks NVIDIA's driver, and not torch
        translator.run.after_import("ray._private.accelerators.nvidia_gpu", show_gpus)


def _watch_tools(translator: Translator) -> None:
    run = translator.run

    def start_process(real: Any, process: Any, *args: Any, **kwargs: Any) -> None:
        """On the target, there is no such command. Here it gives no output, so that the run can go on."""
        command = argument(args, kwargs, 0, "args")
        words = " ".join(map(str, command)) if isinstance(command, list | tuple) else str(command)
        if STARTS_NVIDIA_SMI.search(words) and run.places.caller_is_user() and translator.cards.is_emulated:
            guarded = is_call_guarded(run.places, FileNotFoundError) or bool(kwargs.get("shell"))
            translator.note(NVIDIA_SMI, Given.COMMAND, guarded=guarded)
            if not guarded:
                run.log.say(MadeUp())
                run.blame.stand_ins.note_result(NVIDIA_SMI)
                args, kwargs = with_argument(args, kwargs, 0, "args", ["true"])
        real(process, *args, **kwargs)

    def system(real: Any, command: Any) -> Any:
        if STARTS_NVIDIA_SMI.search(os.fsdecode(command)) and run.places.caller_is_user():
            translator.note(NVIDIA_SMI, Given.COMMAND, guarded=True)
        return real(command)

    def get_kernel(real: Any, *args: Any, **kwargs: Any) -> Any:
        repository = str(argument(args, kwargs, 0, "repo_id"))
        if not translator.cards.is_emulated:
            return real(*args, **kwargs)
        guarded = is_call_guarded(run.places, FileNotFoundError)
        translator.note(HUB_KERNEL, Given.OPTION, f"repository={repository}", guarded=guarded)
        if guarded:
            refuse(FileNotFoundError(f"the kernel {repository} has no build for this device"))
        run.log.say(MadeUp())
        return Stub(translator, repository.rpartition("/")[2], HUB_KERNEL)

    def patch_kernels(package: Any) -> None:
        if run.places.classify(package.__file__)[0] is Owner.LIBRARY:  # many projects have a module of this name
            run.patches.wrap(package, "get_kernel", get_kernel)

    def start_session(real: Any, session: Any, *args: Any, **kwargs: Any) -> None:
        if any(provider in str(argument(args, kwargs, 2, "providers")) for provider in ONNX_PROVIDERS):
            translator.uses.note("api", ONNX_SESSION, Given.CUDA_PROVIDER, is_asked_by_user=True)
        real(session, *args, **kwargs)

    run.patches.wrap(subprocess.Popen, "__init__", start_process)
    run.patches.wrap(os, "system", system)
    run.after_import("kernels", patch_kernels)
    run.after_import("onnxruntime", lambda onnx: run.patches.wrap(onnx.InferenceSession, "__init__", start_session))
