"""torch.compile, TorchScript and extensions that are built at run time. A trace holds the calls of eager mode."""

import contextlib
import functools
import inspect
import re
from typing import Any

import torch

from opcheck.core.circumstances import Given
from opcheck.devices import NPU
from opcheck.torch_tools import modes, scripts
from opcheck.tracer.guards import is_call_guarded
from opcheck.tracer.handover import hand_over, refuse
from opcheck.tracer.loading import Load, around_loading
from opcheck.tracer.patches import argument
from opcheck.tracer.places import Owner
from opcheck.tracer.profiles.stubs import Stub, note_stand_in
from opcheck.tracer.profiles.translator import Translator

_BUILDER = "torch.utils.cpp_extension"
_KERNEL_COMPILER = "torch.cuda._compile_kernel"
_ONLY_OF_A_SCRIPT = r"has no attribute '(save\w*|_save_for\w*|\w*graph\w*|code\w*|_c)'|\bScript(Module|Function)\b"
_USUAL_BACKENDS = ("inductor", "eager", "aot_eager", "cudagraphs", "tensorrt", "torch_tensorrt")


def install(translator: Translator) -> None:
    is_eager = False

    def compile_eagerly(real: Any, model: Any = None, **options: Any) -> Any:
        nonlocal is_eager
        places = translator.run.places
        if places.caller() is not Owner.TORCH or places.calling_place()[0].endswith("module.py"):
            _note_options(translator, options)
        if not translator.run.patches.finds(torch.compiler, "set_stance"):
            return (lambda function: function) if model is None else model
        if not is_eager:
            with contextlib.suppress(RuntimeError):  # torch refuses it inside a compiled function
                translator.run.patches.enter_context(torch.compiler.set_stance("force_eager"))
                is_eager = True
        if model is None:
            return lambda function: real(function, backend="eager")
        return real(model, backend="eager")

    def script(real: Any, *args: Any, _frames_up: int = 0, **kwargs: Any) -> Any:
        is_user = translator.run.places.caller_is_user()
        if translator.cards.shown == NPU.type and translator.is_translated("torch.jit.script"):
            translator.odd_answers.note("torch.jit.script", _ONLY_OF_A_SCRIPT)
            if is_user:
                translator.note("torch.jit.script")
            return argument(args, kwargs, 0, "obj")
        if is_user and translator.cards.shown == "cuda":
            translator.note("torch.jit.script")
        return real(*args, _frames_up=_frames_up + 3, **kwargs)  # it finds a class's names in its caller's frame

    def trace(real: Any, func: Any, example_inputs: Any = None, *args: Any, **kwargs: Any) -> Any:
        """A kernel mode would hide calls from TorchScript's tracer, so the function is recorded in a run of its own."""
        if example_inputs is not None and not scripts.is_jit_tracing():
            hand_over(func, *(example_inputs if isinstance(example_inputs, tuple | list) else (example_inputs,)))
        with modes.without_kernel_modes():
            return real(func, example_inputs, *args, **{**kwargs, "check_trace": False})

    def allow_any_device(flex_attention: Any) -> None:
        if translator.cards.is_emulated:  # torch_npu replaces this check too
            translator.run.patches.wrap(flex_attention, "_validate_device", lambda *_, **__: None)

    translator.run.after_import("torch.nn.attention.flex_attention", allow_any_device)
    translator.run.after_import(_BUILDER, functools.partial(_stub_cuda_builds, translator))
    translator.run.patches.callback(around_loading({modes.COMPILER: _load_with_function_modes}))
    _hide_cards_from_tracers(translator)
    _stub_kernel_compiler(translator)
    translator.run.patches.wrap(torch.jit, "trace", trace)
    translator.run.patches.wrap(torch, "compile", compile_eagerly)
    translator.run.patches.wrap(torch.jit, "script", script)


def _hide_cards_from_tracers(translator: Translator) -> None:
    """A fake tensor of an absent card aborts the process, so torch's tracers see where tensors really live."""
    cards = translator.cards

    def hidden(real: Any, /, *args: Any, **kwargs: Any) -> Any:
        with cards.hidden():
            return real(*args, **kwargs)

    def export(real: Any, /, *args: Any, **kwargs: Any) -> Any:
        """A strict export would compile the tracer's own modes too."""
        return hidden(
            real, *args, **kwargs | ({"strict": False} if "strict" in inspect.signature(real).parameters else {})
        )

    def cond(real: Any, pred: Any, true_fn: Any, false_fn: Any, operands: Any = ()) -> Any:
        if modes.is_working_out_shapes():
            return real(pred, true_fn, false_fn, operands)
        return hand_over(true_fn if pred else false_fn, *operands)

    if hasattr(torch, "cond") and not modes.SEE_HIGHER_ORDER_OPERATORS:
        translator.run.patches.wrap(torch, "cond", cond)
    if cards.is_emulated:
        translator.run.patches.wrap(torch.export, "export", export)
        translator.run.after_import(
            modes.FAKE_TENSORS, lambda _: modes.wrap_faking(translator.run.patches.wrap, hidden)
        )


def _load_with_function_modes(load: Load, module: Any) -> None:
    """torch may first import its compiler where the emulation has turned modes off, and that import needs them."""
    with modes.with_function_modes():
        load(module)


def _note_options(translator: Translator, options: dict[str, Any]) -> None:
    if options.get("disable"):
        return
    translator.run.log.note("torch.compile was turned off, so the calls are those of eager mode")
    backend = options.get("backend", "inductor")
    mode = options.get("mode")
    translator.uses.note(
        "api", "torch.compile", Given.OPTION, f"backend={backend if isinstance(backend, str) else 'custom'}"
    )
    is_unusual = isinstance(backend, str) and backend not in (*_USUAL_BACKENDS, *translator.profile.compile_backends)
    if is_unusual and backend not in torch.compiler.list_backends(exclude_tags=()):
        translator.note_failure(
            "torch.compile", RuntimeError("Invalid backend"), Given.UNKNOWN_OPTION, f"backend={backend}"
        )
    if mode not in (None, "default"):
        translator.uses.note("api", "torch.compile", Given.OPTION, f"mode={mode}")


def _stub_cuda_builds(translator: Translator, builder: Any) -> None:
    """An extension that is built from CUDA sources at run time is stubbed, as a package would be."""

    def build(real: Any, *args: Any, **kwargs: Any) -> Any:
        api = f"{_BUILDER}.{real.__name__}"
        name = argument(args, kwargs, 0, "name")
        has_files = real.__name__ == "load" and re.search(r"\.cu\b", str(argument(args, kwargs, 1, "sources")))
        has_text = real.__name__ == "load_inline" and argument(args, kwargs, 2, "cuda_sources")
        if not (has_files or has_text or kwargs.get("with_cuda")):
            return real(*args, **kwargs)
        return _built(translator, api, f"the extension {name}", real, args, kwargs)

    for function in ("load", "load_inline"):
        translator.run.patches.wrap(builder, function, build)


def _stub_kernel_compiler(translator: Translator) -> None:
    """Newer releases compile a kernel's CUDA source with NVRTC."""

    def compile_kernel(real: Any, /, *args: Any, **kwargs: Any) -> Any:
        kernel = f"the kernel {argument(args, kwargs, 1, 'kernel_name')}"
        return _built(translator, _KERNEL_COMPILER, kernel, real, args, kwargs)

    name = _KERNEL_COMPILER.rpartition(".")[2]
    if hasattr(torch.cuda, name):
        translator.run.patches.wrap(torch.cuda, name, compile_kernel)


def _built(translator: Translator, api: str, product: str, real: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """Return what a compiler of CUDA sources gives. Without a card, that is a stub."""
    guarded = is_call_guarded(translator.run.places)
    translator.uses.note("api", api, Given.CUDA_SOURCES, guarded=guarded)
    if translator.cards.shown == translator.cards.real == "cuda":
        return real(*args, **kwargs)
    if guarded:
        refuse(RuntimeError(f"Error building {product}: there is no CUDA compiler"))
    note_stand_in(translator, api, product)
    return Stub(translator, product.rpartition(" ")[2], api)
