"""Notes where a program asks for NVIDIA's tools outside torch: nvidia-smi, kernels of the Hub, and ONNX Runtime."""

import functools
import os
import subprocess
from typing import Any

from opcheck.core.circumstances import Given
from opcheck.core.tools import ONNX_PROVIDERS, STARTS_NVIDIA_SMI
from opcheck.core.use_names import HUB_KERNEL, NVIDIA_SMI, ONNX_SESSION
from opcheck.tracer.guards import is_call_guarded
from opcheck.tracer.handover import refuse
from opcheck.tracer.patches import argument, with_argument
from opcheck.tracer.places import Owner
from opcheck.tracer.profiles.stubs import Stub, note_stand_in
from opcheck.tracer.profiles.translator import Translator


def install(translator: Translator) -> None:
    run = translator.run

    def patch_kernels(package: Any) -> None:
        if run.places.classify(package.__file__)[0] is Owner.LIBRARY:  # many projects have a module of this name
            run.patches.wrap(package, "get_kernel", functools.partial(_get_kernel, translator))

    def patch_onnx(package: Any) -> None:
        run.patches.wrap(package.InferenceSession, "__init__", functools.partial(_start_session, translator))

    run.patches.wrap(subprocess.Popen, "__init__", functools.partial(_start_process, translator))
    run.patches.wrap(os, "system", functools.partial(_system, translator))
    run.after_import("kernels", patch_kernels)
    run.after_import("onnxruntime", patch_onnx)


def _start_process(translator: Translator, real: Any, process: Any, *args: Any, **kwargs: Any) -> None:
    """Where the absent command would stop the program, it gives no output instead."""
    command = argument(args, kwargs, 0, "args")
    if _is_nvidia_smi(translator, command):
        if kwargs.get("shell"):
            translator.note(NVIDIA_SMI, Given.IN_A_SHELL)
        elif is_call_guarded(translator.run.places, FileNotFoundError):
            translator.note(NVIDIA_SMI, Given.COMMAND, guarded=True)
        else:
            translator.note(NVIDIA_SMI, Given.COMMAND)
            note_stand_in(translator, NVIDIA_SMI, NVIDIA_SMI)
            args, kwargs = with_argument(args, kwargs, 0, "args", ["true"])
    real(process, *args, **kwargs)


def _system(translator: Translator, real: Any, command: Any) -> Any:
    if _is_nvidia_smi(translator, command):
        translator.note(NVIDIA_SMI, Given.IN_A_SHELL)
    return real(command)


def _is_nvidia_smi(translator: Translator, command: Any) -> bool:
    words = " ".join(map(str, command)) if isinstance(command, list | tuple) else str(command)
    is_named = STARTS_NVIDIA_SMI.search(words) is not None
    return is_named and translator.cards.is_emulated and translator.run.places.caller_is_user()


def _get_kernel(translator: Translator, real: Any, *args: Any, **kwargs: Any) -> Any:
    if not translator.cards.is_emulated:
        return real(*args, **kwargs)
    repository = str(argument(args, kwargs, 0, "repo_id"))
    guarded = is_call_guarded(translator.run.places, FileNotFoundError)
    translator.note(HUB_KERNEL, Given.OPTION, f"repository={repository}", guarded=guarded)
    if guarded:
        refuse(FileNotFoundError(f"the kernel {repository} has no build for this device"))
    note_stand_in(translator, HUB_KERNEL, f"the kernel {repository}")
    return Stub(translator, repository.rpartition("/")[2], HUB_KERNEL)


def _start_session(translator: Translator, real: Any, session: Any, *args: Any, **kwargs: Any) -> None:
    providers = str(argument(args, kwargs, 2, "providers"))
    if any(provider in providers for provider in ONNX_PROVIDERS):
        translator.uses.note("api", ONNX_SESSION, Given.CUDA_PROVIDER, is_asked_by_user=True)
    real(session, *args, **kwargs)
