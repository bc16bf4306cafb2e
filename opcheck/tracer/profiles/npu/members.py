"""The functions and classes of the emulated torch_npu. It has every name in the vendor's published API."""

import functools
import types
from typing import Any

import torch

from opcheck.core.circumstances import Given
from opcheck.devices import has_bfloat16
from opcheck.devices.npu.chips import CARDS
from opcheck.torch_tools import modes
from opcheck.tracer.card.constructors import card_types
from opcheck.tracer.card.inert import Inert, do_nothing, returning
from opcheck.tracer.handover import give_up, hand_over, refuse
from opcheck.tracer.places import Owner
from opcheck.tracer.profiles.members import noting, shared_members, taking_no_cuda
from opcheck.tracer.profiles.npu.facts import card_name
from opcheck.tracer.profiles.npu.published import published, release_of
from opcheck.tracer.profiles.translator import Translator

_CARD_MODULE = "torch_npu.npu"  # a program knows it as torch.npu
# These modules only control the card or watch it, so what is not emulated in them can safely do nothing.
_CONTROLS = ("torch_npu.npu.", "torch_npu.profiler.", "torch_npu.jit.", "torch_npu.erase_stream")
_ALSO_CONTROLS = ("set_thread_affinity", "reset_thread_affinity", "reinit_process_group")
_PRIVATE_CONTROLS = ("_lazy_call", "_set_rng_state_offset")
_ALL_EMULATED = ("torch_npu.npu.amp", "torch_npu.npu.utils", "torch_npu.npu.backends")
_DECORATORS = ("mstx_range", "annotate")
_UNLISTED_MODULES = (
    "torch_npu.contrib.transfer_to_npu",
    "torch_npu._inductor",
    "torch_npu.version",
    "torch_npu.npu.backends",
)
_OPTIMIZERS = {
    **dict.fromkeys(("Adam", "AdamP"), torch.optim.Adam),
    **dict.fromkeys(("AdamW", "BertAdam", "Lamb"), torch.optim.AdamW),
    **dict.fromkeys(("RMSprop", "RMSpropTF"), torch.optim.RMSprop),
    "Adadelta": torch.optim.Adadelta,
    "SGD": torch.optim.SGD,
}


class _Enumeration:
    """Stands for an enumeration of the profiler's. Each member is its own name."""

    def __getattr__(self, name: str) -> str:
        if name.startswith("_"):
            refuse(AttributeError(name))
        return name


class Members:
    def __init__(self, translator: Translator) -> None:
        self._translator = translator

    @functools.cached_property
    def _names(self) -> frozenset[str]:
        return frozenset(published("api")["names"])

    def is_module(self, dotted: str) -> bool:
        """Return whether a dotted name is a module of torch_npu."""
        return dotted in self._modules

    @functools.cached_property
    def _modules(self) -> frozenset[str]:
        parts = (name.split(".") for name in (*self._names, *(f"{module}." for module in _UNLISTED_MODULES)))
        prefixes = {".".join(part[:length]) for part in parts for length in range(1, len(part))}
        return frozenset(prefixes - self._names)

    def find(self, dotted: str) -> Any:
        """Return the function, class or setting of this name, or None if there is none."""
        module, _, name = dotted.rpartition(".")
        if self.is_module(dotted):
            return None
        if module == _CARD_MODULE:
            return self._member_of_torch_npu(name)
        is_published = dotted in self._names
        if module.startswith(_CARD_MODULE) and name in self._card:
            is_member = name in release_of(self._translator.run.job).members
            if is_member or is_published or module in _ALL_EMULATED:
                return self._card_member(dotted)
        if is_published or name in self._others:
            return self._other_member(dotted)
        return None

    def _member_of_torch_npu(self, name: str) -> Any:
        """Return a member of `torch.npu`. On another target, a call of it is a use of a device that is not there."""
        translator = self._translator
        dotted = f"{_CARD_MODULE}.{name}"
        if name not in release_of(translator.run.job).members:
            return None
        if name in self._card:
            member = self._card_member(dotted)
        elif name.startswith("_") and name not in _PRIVATE_CONTROLS:
            refuse(AttributeError(f"{dotted} is not in the API that the emulated torch_npu has"))
        else:
            member = self._other_member(dotted)
        if translator.run.job.profile in ("", "npu") or not callable(member):
            return member

        def note_use() -> None:
            if translator.run.places.caller() is not Owner.TORCH:
                translator.note(f"torch.npu.{name}")

        return noting(member, note_use)

    def _card_member(self, dotted: str) -> Any:
        name = dotted.rpartition(".")[2]
        member = self._with_methods(self._card[name], dotted)
        return taking_no_cuda(self._translator, f"torch.npu.{name}", member)

    def _other_member(self, dotted: str) -> Any:
        name = dotted.rpartition(".")[2]
        if name.removeprefix("NpuFused") in _OPTIMIZERS:
            return self._with_methods(_fused_optimizer(self._translator, name), dotted)
        if name in self._others:
            return self._others[name]
        if dotted.startswith("torch_npu.profiler.") and name[0].isupper():
            return _Enumeration()
        is_control = dotted.startswith(_CONTROLS) or name in _ALSO_CONTROLS
        is_class = name.lstrip("_")[0].isupper() or self._methods(dotted)
        if is_class and is_control:
            return self._with_methods(Inert, dotted)
        if is_class:
            return self._with_methods(noting(Inert, functools.partial(self._lacks, dotted)), dotted)
        if is_control:
            return do_nothing
        return lambda *_, **__: self._lacks(dotted)

    def _lacks(self, dotted: str) -> None:
        give_up(f"{dotted} exists on an NPU, but opcheck does not emulate it")

    def _methods(self, dotted: str) -> list[str]:
        return [name.rpartition(".")[2] for name in self._names if name.rpartition(".")[0] == dotted]

    def _with_methods(self, member: Any, dotted: str) -> Any:
        """Return a class with the published methods that it lacks, which do nothing. Anything else stays as it is."""
        lacking = [name for name in self._methods(dotted) if not hasattr(member, name)]
        if not lacking or not isinstance(member, type):
            return member
        methods = {}
        for name in lacking:
            inner_class = self._with_methods(Inert, f"{dotted}.{name}")
            if inner_class is not Inert:
                methods[name] = inner_class
            elif name in _DECORATORS:
                methods[name] = staticmethod(Inert)
            else:
                methods[name] = staticmethod(do_nothing)
        return type(dotted.rpartition(".")[2], (noting(member, do_nothing),), methods)

    @functools.cached_property
    def _card(self) -> dict[str, Any]:
        """Return the members of torch.npu."""
        translator = self._translator
        members = dict(shared_members(translator))
        graph = members.pop("Graph")
        is_recent = has_bfloat16(translator.run.job.chip)

        def is_available() -> bool:
            translator.program_asks_for("npu")
            return not translator.torch_is_calling() and translator.cards.shown == "npu"

        def set_device(device: Any, real: Any = members["set_device"]) -> None:
            translator.program_names("npu")
            real(device)

        def get_npu_overflow_flag() -> bool:
            if is_recent:
                translator.note_failure("torch.npu.get_npu_overflow_flag", RuntimeError("Unsupported api"))
            return False

        return {
            **members,
            **card_types("npu"),
            **_mixed_precision(translator),
            "SyncLaunchStream": members["Stream"],
            "ExternalEvent": members["Event"],
            **dict.fromkeys(("is_jit_compile_false", "is_support_inf_nan"), returning(is_recent)),
            **dict.fromkeys(("_is_in_bad_fork", "npu_check_overflow"), returning(False)),
            "get_npu_overflow_flag": get_npu_overflow_flag,
            **{name: types.SimpleNamespace(allow_hf32=name == "conv") for name in ("conv", "matmul")},
            "config": types.SimpleNamespace(allow_internal_format=False),
            "is_available": is_available,
            "is_initialized": lambda: translator.emulation.rules.has_opened and not translator.torch_is_calling(),
            "get_amp_supported_dtype": lambda: [
                dtype
                for dtype in (torch.float16, torch.bfloat16, torch.float32)
                if dtype != torch.bfloat16 or members["is_bf16_supported"]()
            ],
            "device_count": lambda: translator.cards.count() if is_available() else 0,
            "set_device": set_device,
            "get_soc_version": returning(CARDS[card_name(translator.run.job)].soc_version),
            "default_generators": translator.emulation.random,
            "NPUGraph": graph,
        }

    @functools.cached_property
    def _others(self) -> dict[str, Any]:
        return {
            **dict.fromkeys(("is_hccl_available", "is_available"), returning(True)),
            "get_cann_version": returning(""),  # as the real one answers when it cannot tell
            "tensorboard_trace_handler": returning(do_nothing),
            "schedule": torch.profiler.schedule,
            "supported_activities": lambda: {"CPU", "NPU"},
            "load": lambda *args, **kwargs: torch.load(*args, **kwargs),
            "save_async": lambda content, file, *_, **__: torch.save(content, file),
        }


def _mixed_precision(translator: Translator) -> dict[str, Any]:
    class Autocast(torch.autocast):
        def __init__(self, enabled: bool = True, dtype: torch.dtype = torch.float16, cache_enabled: bool = True):
            super().__init__("npu", dtype=dtype, enabled=enabled, cache_enabled=cache_enabled)

    has_any_device = hasattr(torch.amp, "GradScaler")
    base: Any = torch.amp.GradScaler if has_any_device else torch.cuda.amp.GradScaler

    class GradScaler(base):  # type: ignore[misc]
        def __init__(self, *args: Any, dynamic: bool = True, **kwargs: Any) -> None:
            enabled = {"enabled": args[5]} if len(args) > 5 else {}  # `dynamic` stands before it
            super().__init__(*(["npu"] if has_any_device else []), *args[:4], **enabled, **kwargs)

    def for_the_npu(name: str) -> Any:
        general = getattr(torch.amp, name, None)
        if general:
            return functools.partial(general, device_type="npu")
        return getattr(torch.cuda.amp, name)

    return {
        "autocast": Autocast,
        "GradScaler": GradScaler,
        "custom_fwd": for_the_npu("custom_fwd"),
        "custom_bwd": for_the_npu("custom_bwd"),
        "amp_definitely_not_available": returning(False),
        "is_autocast_enabled": lambda: modes.is_autocast_on(translator.cards.shown),
        "get_autocast_dtype": lambda: modes.autocast_dtype(translator.cards.shown),
        "set_autocast_enabled": lambda enabled: torch.set_autocast_enabled("npu", enabled),
        "set_autocast_dtype": lambda dtype: torch.set_autocast_dtype("npu", dtype),
    }


def _fused_optimizer(translator: Translator, name: str) -> type:
    """Return torch's nearest optimizer under the vendor's name. Options that only the vendor's has are left out."""
    base: Any = _OPTIMIZERS[name.removeprefix("NpuFused")]

    def start(self: Any, params: Any, lr: float = 1e-3, *_: Any, **options: Any) -> None:
        translator.run.make_up(f"torch's {base.__name__} ran in place of {name}, so the weights may differ on an NPU")
        base.__init__(self, params, lr, **{key: options[key] for key in ("momentum", "weight_decay") if key in options})

    def step(self: Any, closure: Any = None) -> Any:
        trained = (
            parameter for group in self.param_groups for parameter in group["params"] if parameter.grad is not None
        )
        if any(parameter.dtype not in (torch.float32, torch.float16) for parameter in trained):
            error = TypeError("Fused optimizer's parameters must be either float32 or float16")
            translator.note_failure(f"torch_npu.optim.{name}.step", error)
        return hand_over(base.step, self, closure)

    def zero_grad(self: Any, set_to_none: bool = False) -> None:
        if set_to_none:
            error = ValueError("set_to_none is not supported in fused optimizers")
            translator.note_failure(f"torch_npu.optim.{name}.zero_grad", error, Given.OPTION, "set_to_none=True")
        base.zero_grad(self, False)

    def clip(self: Any, max_norm: float, norm_type: float = 2) -> torch.Tensor:
        parameters = [parameter for group in self.param_groups for parameter in group["params"]]
        return torch.nn.utils.clip_grad_norm_(parameters, max_norm, norm_type)

    return type(name, (base,), {"__init__": start, "step": step, "zero_grad": zero_grad, "clip_grad_norm_fused_": clip})
