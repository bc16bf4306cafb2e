"""From a torch function and its arguments to an operator of the catalogue."""

import functools
import inspect
import re
from typing import Any, NamedTuple

import torch

from opcheck.core.device_names import DEVICE_TYPES
from opcheck.core.names import DEFAULT_VARIANTS, bundled_catalogue, is_replayable, operator_name
from opcheck.torch_tools import internals

# Asked so often that they must cost nothing. Any other call that runs no kernel is left out as well.
_METADATA = frozenset(
    ("size", "dim", "numel", "stride", "is_contiguous", "is_floating_point", "is_complex", "__len__", "__set__")
) | {"__hash__", "element_size", "data_ptr", "untyped_storage", "requires_grad_", "_set_grad_enabled", "ndimension"}
_COMPUTED_PROPERTIES = ("T", "H", "mT", "mH", "real", "imag")
_OUTPUT_DECIDES = re.compile(r"new_\w+|\w+_like|linspace|logspace|tensor")
# They allocate or move, and compute nothing.
STORAGE_ONLY = re.compile(r"to|tensor|item|numpy|(new_)?empty\w*|resize_|scalar_tensor|detach_?|set_|alias")


class Api(NamedTuple):
    name: str  # the bare name, such as `add`
    call: str  # how a trace names the callable; empty if it may not
    op: str  # its base name in the catalogue; empty if only its kernels can speak for it
    is_metadata: bool


TO = Api("to", "Tensor.to", "to", False)  # of every move and cast


def is_vendor_op(op: str) -> bool:
    """Return whether an operator is one that a vendor adds. Those have the name of the device as their namespace."""
    return "::" in op and op.partition("::")[0] in DEVICE_TYPES


@functools.lru_cache(maxsize=8192)
def api_of(function: Any) -> Api:
    """Return the names of a torch function."""
    name = getattr(function, "__name__", "")
    if name == "__get__":
        name = getattr(function.__self__, "__name__", "")
        if name not in _COMPUTED_PROPERTIES:
            return Api(name, "", "", True)
        return Api(name, f"Tensor.{name}", name, False)
    if name == "__set__" and getattr(function.__self__, "__name__", "") == "grad":
        return Api("set grad", "", "", True)
    call = public_name(function, name)
    if call.startswith("torch.ops.") and is_vendor_op(op := "::".join(call.split(".")[2:4])):
        return Api(op.partition("::")[2], "", op, False)
    if not is_replayable(call):
        return Api(name, "", "", name in _METADATA)
    return Api(
        name, call, operator_name(call if ".ops." not in call else f"aten::{call.split('.')[3]}"), name in _METADATA
    )


@functools.cache
def api_of_kernel(kernel: Any) -> Api:
    """Return the names of a kernel that was called by itself."""
    name = internals.kernel_name(kernel)
    base, _, overload = name.partition(".")
    call = f"torch.ops.aten.{base}.{overload or 'default'}"
    if "::" in name or not is_replayable(call):
        return Api(base, "", re.sub(r"[^\w:]", "_", base), False)
    return Api(base, call, operator_name(f"aten::{base}"), False)


def public_name(function: Any, name: str) -> str:
    """Return the name under which a program finds a function, such as `torch.fft.rfft` or `Tensor.view`."""
    if type(function).__name__ in ("OpOverload", "OpOverloadPacket"):
        return f"torch.ops.{function}"
    if re.match(r"_?Tensor(Base)?\.", getattr(function, "__qualname__", "")):
        return f"Tensor.{name}"
    short = re.sub(r"^(linalg|fft|special)_", "", name)
    for module in (torch, torch.nn.functional, torch.linalg, torch.fft, torch.special):
        for candidate in (name, short, name.replace("_", "")):
            public: Any = vars(module).get(candidate)
            if function is public or function is inspect.unwrap(public):  # a vendor's package may wrap it
                return f"{module.__name__}.{candidate}"
    if getattr(function, "__module__", "") in ("torch", "torch._C._nn"):
        return f"torch.ops.aten.{name}"
    return ""


def row_of(api: Api, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
    """Return the variant of the operator that these arguments choose."""
    if api.name in ("__getitem__", "__setitem__") and not _indexes_with_tensor(args[1]):
        return "slice" if api.name == "__getitem__" else "copy_"
    variants = _variants(api.op)
    if not variants:
        return api.op
    given = (*args[1:], *kwargs.values())
    if "with_dtype" in variants and any(isinstance(value, torch.dtype) for value in given):
        return variants["with_dtype"]
    if "complex" in variants and args and args[0].is_complex():
        return variants["complex"]
    if "" in variants:
        return api.op
    if "binary" in variants:
        return variants[_kind_of_min_or_max(args, kwargs)]
    return _variant_named_in(given, variants)


def _kind_of_min_or_max(args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
    other = args[1] if len(args) > 1 else kwargs.get("other", kwargs.get("dim"))
    if isinstance(other, torch.Tensor):
        return "binary"
    if other is None:
        return "reduction_no_dim"
    return "reduction_with_dim"


def _variant_named_in(arguments: tuple[Any, ...], variants: dict[str, str]) -> str:
    """Return the variant that a word such as `mode="bilinear"` chooses, or else the default one."""
    words = [value for value in arguments if isinstance(value, str)]
    names = [name for word in words for name in (word, f"{word}_rounding")]
    for name in (*names, *DEFAULT_VARIANTS):
        if name in variants:
            return variants[name]
    return next(iter(variants.values()))


@functools.cache
def _variants(base: str) -> dict[str, str]:
    rows = bundled_catalogue().variants.get(base, [base])
    if rows == [base]:
        return {}
    return {row[len(base) + 1 :]: row for row in rows}


def _indexes_with_tensor(index: object) -> bool:
    if isinstance(index, tuple):
        return any(map(_is_tensor_index, index))
    return _is_tensor_index(index)


def _is_tensor_index(index: object) -> bool:
    if isinstance(index, torch.Tensor):
        return index.dim() > 0 or index.dtype == torch.bool
    return hasattr(index, "__len__")  # a list or an array


def main_dtype(op: str, inputs: list[torch.Tensor], outputs: list[torch.Tensor]) -> torch.dtype | None:
    """Return the main input's dtype, or a factory's output's."""
    if outputs and (not inputs or _output_decides(op)):
        return outputs[0].dtype
    return inputs[0].dtype if inputs else None


@functools.cache
def _output_decides(op: str) -> bool:
    return op in ("where", "nn.functional.embedding", "nn.functional.embedding_bag") or bool(
        _OUTPUT_DECIDES.fullmatch(op)
    )
