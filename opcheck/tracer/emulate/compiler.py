"""torch.compile, TorchScript and extensions that are built at run time. A trace holds the calls of eager mode."""

import contextlib
import functools
import re
from typing import Any

import torch

from opcheck.torch_tools import modes, scripts
from opcheck.torch_tools.tensors import tensors_in
from opcheck.tracer.emulate.machine import HOST, Machine
from opcheck.tracer.emulate.stubs import Stub
from opcheck.tracer.loading import Load, around_loading
from opcheck.tracer.patches import argument
from opcheck.tracer.places import Owner

_BUILDER = "torch.utils.cpp_extension"


def install(machine: Machine) -> None:
    is_eager = False

    def compile_eagerly(real: Any, model: Any = None, **options: Any) -> Any:
        nonlocal is_eager
        if machine.places.caller() is not Owner.TORCH or machine.places.calling_place()[0].endswith("module.py"):
            _note_options(machine, options)
        if not machine.patches.finds(torch.compiler, "set_stance"):
            return (lambda function: function) if model is None else model
        if not is_eager:
            with contextlib.suppress(RuntimeError):  # torch refuses it inside a compiled function
                machine.patches.enter_context(torch.compiler.set_stance("force_eager"))
                is_eager = True
        return (lambda function: real(function, backend="eager")) if model is None else real(model, backend="eager")

    def script(real: Any, *args: Any, _frames_up: int = 0, **kwargs: Any) -> Any:
        if machine.places.caller_is_user() and machine.porting != "native":
            machine.uses.note("api", "torch.jit.script", helped=machine.porting == "transferred")
        return real(*args, _frames_up=_frames_up + 2, **kwargs)  # it finds a class's names in its caller's frame

    def call_script(real: Any, function: Any, *args: Any, **kwargs: Any) -> Any:
        with modes.without_function_modes():
            places = [machine.where(tensor) for tensor in tensors_in((args, kwargs))]
        token = machine.script_device.set(next((place for place in places if place != HOST), None))
        try:
            # Optimized TorchScript fuses calls into kernels of its own, which would hide them.
            with scripts.without_jit_fusion(), modes.without_function_modes():
                return real(function, *args, **kwargs)
        finally:
            machine.script_device.reset(token)

    def trace(real: Any, func: Any, example_inputs: Any = None, *args: Any, **kwargs: Any) -> Any:
        """A kernel mode would hide calls from TorchScript's tracer, so the function is recorded in a run of its own."""
        if example_inputs is not None and not scripts.is_jit_tracing():
            func(*(example_inputs if isinstance(example_inputs, tuple | list) else (example_inputs,)))
        with modes.without_kernel_modes():
            return real(func, example_inputs, *args, **{**kwargs, "check_trace": False})

    def allow_any_device(flex_attention: Any) -> None:
        if machine.is_emulated:  # torch_npu replaces this check too
            machine.patches.wrap(flex_attention, "_validate_device", lambda *_, **__: None)

    machine.after_import("torch.nn.attention.flex_attention", allow_any_device)
    machine.after_import(_BUILDER, functools.partial(_stub_cuda_builds, machine))
    machine.patches.callback(around_loading({modes.COMPILER: _load_with_function_modes}))
    scripts.wrap_script_calls(machine.patches.wrap, call_script)
    machine.patches.wrap(torch.jit, "trace", trace)
    machine.patches.wrap(torch, "compile", compile_eagerly)
    machine.patches.wrap(torch.jit, "script", script)


def _load_with_function_modes(load: Load, module: Any) -> None:
    """torch may first import its compiler where the emulation has turned modes off, and that import needs them."""
    with modes.with_function_modes():
        load(module)


def _note_options(machine: Machine, options: dict[str, Any]) -> None:
    if options.get("disable"):
        return
    machine.ledger.say("note", "torch.compile was turned off, so the calls are those of eager mode")
    backend, mode = options.get("backend", "inductor"), options.get("mode")
    machine.uses.note("api", "torch.compile", f"backend={backend if isinstance(backend, str) else 'custom'}")
    if mode not in (None, "default"):
        machine.uses.note("api", "torch.compile", f"mode={mode}")


def _stub_cuda_builds(machine: Machine, builder: Any) -> None:
    """An extension that is built from CUDA sources at run time is stubbed, as a package would be."""

    def build(real: Any, *args: Any, **kwargs: Any) -> Any:
        api, name = f"{_BUILDER}.{real.__name__}", argument(args, kwargs, 0, "name")
        has_files = real.__name__ == "load" and re.search(r"\.cu\b", str(argument(args, kwargs, 1, "sources")))
        has_text = real.__name__ == "load_inline" and argument(args, kwargs, 2, "cuda_sources")
        if not (has_files or has_text or kwargs.get("with_cuda")):
            return real(*args, **kwargs)
        guarded = machine.uses.is_guarded()
        machine.uses.note("api", api, "CUDA sources", guarded)
        if machine.shown == machine.real == "cuda":
            return real(*args, **kwargs)
        if guarded:
            raise RuntimeError(f"Error building extension {name!r}: there is no CUDA compiler")
        machine.ledger.say("stubbed", api)
        if machine.shown == "cuda":
            machine.ledger.say("note", f"the extension {name} needs a real card, so what it does was not checked")
        return Stub(machine, name)

    for function in ("load", "load_inline"):
        machine.patches.wrap(builder, function, build)
