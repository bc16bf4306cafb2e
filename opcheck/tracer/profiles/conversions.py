"""Translates the device that a call names, and answers the questions about where a tensor is."""

import functools
import sys
from types import FrameType
from typing import Any

import torch

from opcheck.core.device_names import DEVICE_TYPES
from opcheck.devices import NPU
from opcheck.torch_tools import modes
from opcheck.torch_tools.tensors import tensors_in
from opcheck.tracer.call import HOST, TracedCall, type_of
from opcheck.tracer.card.placement import first_card
from opcheck.tracer.handover import hand_over
from opcheck.tracer.naming import TO, Api, public_name
from opcheck.tracer.places import Owner
from opcheck.tracer.profiles.translator import Translator

_CAST_METHODS = frozenset(
    (
        "bfloat16",
        "bool",
        "byte",
        "cdouble",
        "cfloat",
        "chalf",
        "char",
        "double",
        "float",
        "half",
        "int",
        "long",
        "short",
    )
)
_CONVERSIONS = _CAST_METHODS | {"to", "type", "type_as", "cpu"}
_FX_GRAPH_FILE = "<eval_with_key>"  # how torch.fx names the code that it writes
_NAMES_A_DEVICE = ("device", "_parse_to")
_ABOUT_A_TENSOR = ("get_device", "grad", "type", *(f"is_{device}" for device in DEVICE_TYPES if device != "meta"))
QUESTIONS = frozenset({*_NAMES_A_DEVICE, *_ABOUT_A_TENSOR, "set grad"})


def translate(translator: Translator, function: Any, api: Api, args: Any, kwargs: dict[str, Any]) -> TracedCall:
    """Return a call with the device that it gets on the target. Any kind of move becomes a call of `to`."""
    if (api.name in _CONVERSIONS or api.name in translator.profiles) and args and isinstance(args[0], torch.Tensor):
        return _conversion(translator, function, api.name, args, kwargs)
    asked = kwargs.get("device")
    default = modes.default_device_for(function)
    through = "" if asked is None or asked == default else _name_in_torch(function, api.name)
    if asked is None:
        asked = default
    call = TracedCall(function, api, args, kwargs, None if asked is None else translator.parse(asked, "", through))
    if api.name == "backward":
        translator.porting.note_work_on_the_host()
    if isinstance(asked, torch.device) and asked == HOST and (card := _card_of_the_running_graph(translator)):
        call.destination = card
        call.may_repeat = False
    call.is_non_blocking = api.name == "copy_" and bool(kwargs.get("non_blocking") or args[2:3] == (True,))
    call.may_repeat = call.may_repeat and not call.is_non_blocking  # its stream must follow each one
    return call


@functools.lru_cache(maxsize=1024)
def _name_in_torch(function: Any, name: str) -> str:
    """Return a function's full name, as a porting lists it."""
    public = public_name(function, name) or f"torch.{name}"
    return f"torch.{public}" if public.startswith("Tensor.") else public


def _card_of_the_running_graph(translator: Translator) -> torch.device | None:
    """Return the card of the graph that is calling, if one is. torch's tracers saw no card, and wrote down the CPU."""
    frame: FrameType | None = sys._getframe(1)
    while frame and translator.run.places.classify(frame.f_code.co_filename)[0] is Owner.HIDDEN:
        if frame.f_code.co_filename.startswith(_FX_GRAPH_FILE):
            parameters = frame.f_locals["self"].parameters() if "self" in frame.f_locals else ()
            return first_card(translator.cards, [*frame.f_locals.values(), *parameters])
        frame = frame.f_back
    return None


def _conversion(translator: Translator, function: Any, name: str, args: Any, kwargs: dict[str, Any]) -> TracedCall:
    """Return the call that `to`, `cuda`, `half` or another such method makes."""
    source = args[0]
    given = [*args[1:], *(kwargs[key] for key in ("device", "dtype", "other", "tensor") if key in kwargs)]
    device, dtype = _device_and_dtype(translator, name, given)
    names_a_dtype = dtype is not None or name in _CAST_METHODS
    if device is None:
        call = TracedCall(function, TO, args, kwargs)
        call.names_a_dtype = names_a_dtype
        return call
    booleans = (value for value in args[1:] if type(value) is bool)
    flags = dict(zip(("non_blocking", "copy"), booleans, strict=False)) | kwargs
    options = {key: value for key, value in flags.items() if key in ("copy", "memory_format")}
    call = TracedCall(torch.Tensor.to, TO, (source,), {"dtype": dtype or source.dtype, **options}, device)
    call.names_a_dtype = names_a_dtype
    call.models = [value for value in given if isinstance(value, torch.Tensor)]
    call.is_non_blocking = bool(flags.get("non_blocking"))
    return call


def _device_and_dtype(
    translator: Translator, method: str, given: list[Any]
) -> tuple[torch.device | None, torch.dtype | None]:
    """Return the device and the dtype that a conversion asks for, by its name or by its arguments."""
    device = None
    dtype = None
    is_named_after_a_card = method in translator.profiles
    # A porting swaps `torch.Tensor.cuda`, but leaves the device that it is given alone.
    through = f"Tensor.{method}" if is_named_after_a_card else ""
    for value in given:
        if isinstance(value, torch.Tensor):
            device = translator.cards.where(value)
            dtype = value.dtype
        elif isinstance(value, torch.dtype):
            dtype = value
        elif method == "type" and value is not None and not isinstance(value, bool):
            device, dtype = legacy_type(translator, value, "torch.Tensor.type" if isinstance(value, str) else "")
        elif isinstance(value, str | torch.device) or type(value) is int:
            device = translator.parse(value, through=through)
    if method == "cpu":
        return device or HOST, dtype
    if is_named_after_a_card:
        current_card = translator.parse(method, through)
        return device or current_card, dtype
    return device, dtype


def legacy_type(translator: Translator, kind: Any, through: str = "") -> tuple[torch.device, torch.dtype]:
    """Return the device and dtype of torch.cuda.FloatTensor or its kin, given as a class or by name."""
    module, _, name = (kind if isinstance(kind, str) else f"{kind.__module__}.{kind.__name__}").rpartition(".")
    dtype = torch.get_default_dtype() if name == "Tensor" else hand_over(getattr, torch, name).dtype
    return translator.parse(module.rpartition(".")[2] if "." in module else "cpu", through=through), dtype


def is_a_question(api: Api, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """Return whether a call only names a device, or asks where a tensor is."""
    if api.name not in QUESTIONS:
        return False
    # By name alone, `torch.autograd.grad` would pass for a tensor's `grad`.
    return api.name not in _ABOUT_A_TENSOR or (len(args) == 1 and not kwargs and isinstance(args[0], torch.Tensor))


def answer(translator: Translator, function: Any, api: Api, args: Any, kwargs: dict[str, Any]) -> Any:
    """Return what the target answers to such a call."""
    if function is torch.device:
        return _named_device(translator, args, kwargs)
    if api.name == "_parse_to":
        return _parse_to(translator, function, args, kwargs)
    if api.name == "set grad":
        with modes.without_function_modes():
            translator.emulation.rules.check_gradient("Tensor.grad", *args)
    real = hand_over(function, *args)
    with modes.without_function_modes():
        return _about_a_tensor(translator, api.name, args[0], real)


def _about_a_tensor(translator: Translator, name: str, tensor: torch.Tensor, real: Any) -> Any:
    """Return the answer to a question such as `is_cuda`. `real` is what torch itself says."""
    cards = translator.cards
    if name in ("grad", "set grad"):
        if real is not None and cards.tags.of(real).device != (tag := cards.tags.of(tensor)).device:
            cards.tags.put(real, tag)
        return real
    device = cards.where(tensor)
    if name == "device":
        return device
    kind = type_of(device)
    if kind != cards.shown:
        return real
    if name == "type":
        return f"torch.{kind}.{real.rpartition('.')[2]}"
    if name == "is_cuda":  # transfer_to_npu makes it another name for is_npu
        return kind == "cuda" or (kind == NPU.type and _is_taken_for_cuda(translator))
    return device.index if name == "get_device" else name == f"is_{kind}"


def _is_taken_for_cuda(translator: Translator) -> bool:
    if translator.run.places.caller() is Owner.TORCH:  # its own answers do not make a program start again
        return translator.porting.is_ported
    is_translated = translator.is_translated("torch.Tensor.is_cuda")
    if is_translated:
        translator.has_passed_for_cuda = True
    return is_translated


def _named_device(translator: Translator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Return the device as it was named. Naming a device does not use it, so nothing is translated."""
    name = args[0] if args else kwargs.get("type", kwargs.get("device"))
    if type(name) is int:
        return translator.cards.card(name)
    if isinstance(name, str):
        translator.name(name)
    return hand_over(torch.device, *args, **kwargs)


def _parse_to(translator: Translator, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Return the device and dtype that `Module.to` was asked for."""
    for value in (*args, *kwargs.values()):
        if isinstance(value, str):
            translator.name(value)
    if args and type(args[0]) is int:
        args = (translator.cards.card(args[0]), *args[1:])
    parsed = hand_over(function, *args, **kwargs)
    if tensors_in(args[:1]):
        return translator.cards.where(args[0]), *parsed[1:]
    return parsed
