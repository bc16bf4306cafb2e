"""flash-attn's and xformers' attention."""

import functools
from collections.abc import Iterator
from typing import Any

import libcst as cst

from opcheck.fix.edits import Edit
from opcheck.fix.python_file import PythonFile, last_name, root_name, with_same_ending
from opcheck.fix.rewrites import Rewrite, Safety

_OPTIONS = ("dropout_p", "softmax_scale", "causal")
_LENGTHS = ("cu_seqlens_q", "cu_seqlens_k", "max_seqlen_q", "max_seqlen_k")
# By a package and a function: the definition that replaces it, and the parameters that this has.
_REPLACEMENTS = {
    ("flash_attn", "flash_attn_func"): ("attention", ("q", "k", "v", *_OPTIONS)),
    ("flash_attn", "flash_attn_qkvpacked_func"): ("qkv_attention", ("qkv", *_OPTIONS)),
    ("flash_attn", "flash_attn_kvpacked_func"): ("kv_attention", ("q", "kv", *_OPTIONS)),
    ("flash_attn", "flash_attn_varlen_func"): ("varlen_attention", ("q", "k", "v", *_LENGTHS, *_OPTIONS)),
    ("xformers", "memory_efficient_attention"): (
        "biased_attention",
        ("query", "key", "value", "attn_bias", "p", "scale"),
    ),
}
_IDLE = {"window_size": "(-1,-1)", "alibi_slopes": "None", "softcap": "0.0", "return_attn_probs": "False"}
_ONLY_CHOOSE_A_KERNEL = ("deterministic", "op")


def _edits(source: PythonFile) -> Iterator[Edit]:
    for node, name in (*source.references(), *_imported_or_none(source)):
        replacement = _REPLACEMENTS.get((name.partition(".")[0], name.rpartition(".")[2]))
        if not replacement or not (call := source.call_of(node)) or _may_be_absent(source, node):
            continue
        definition, parameters = replacement
        kept = [index for index, argument in enumerate(call.args) if not _is_idle(source, argument)]
        causal = [index for index in kept if _is_a_causal_mask(source, call.args[index].value)]
        is_followed = all(
            last_name(call.args[index].keyword) in ("", *parameters) and not call.args[index].star for index in kept
        )
        if is_followed and len(kept) <= len(parameters) and (causal or not _makes_other_masks(source)):
            retires = (root_name(node), *(root_name(getattr(call.args[index].value, "func", node)) for index in causal))
            change = functools.partial(_replaced, source.name_for(definition), kept, causal)
            yield source.edit(call, change, definition, retires=retires)


def _imported_or_none(source: PythonFile) -> Iterator[tuple[cst.Name, str]]:
    """Yield the functions that are None without their package, and that the program calls without a test."""
    for name in (call.func for call in source.nodes(cst.Call) if isinstance(call.func, cst.Name)):
        bindings = source.bindings_of(name) if name.value.startswith("flash_attn") else []
        imports = [binding for binding in bindings if isinstance(binding, cst.ImportFrom) and binding.module]
        values = [last_name(getattr(source.around(binding, cst.Assign), "value", None)) for binding in bindings]
        if len(imports) == 1 and sorted(values) == ["", "None"] and all(map(source.call_of, source.uses_of(name))):
            yield name, f"{root_name(imports[0].module or name)}.{name.value}"


def _may_be_absent(source: PythonFile, node: cst.CSTNode) -> bool:
    """A program that imports the package in a `try` has its own way to do without it."""
    names = (name for name in source.nodes(cst.Name) if name.value == root_name(node))
    return any(source.around(name, cst.ImportAlias) and source.around(name, cst.Try) for name in names)


def _is_idle(source: PythonFile, argument: cst.Arg) -> bool:
    keyword = last_name(argument.keyword)
    return keyword in _ONLY_CHOOSE_A_KERNEL or _IDLE.get(keyword) == source.code(argument.value).replace(" ", "")


def _is_a_causal_mask(source: PythonFile, node: cst.CSTNode) -> bool:
    is_made_here = isinstance(node, cst.Call) and not node.args
    return is_made_here and source.imported_as(node.func).endswith(".LowerTriangularMask")  # type: ignore[attr-defined]


def _makes_other_masks(source: PythonFile) -> bool:
    """Return whether a bias may be one of xformers' own objects, which torch does not take."""
    for node, name in source.references():
        if not name.startswith("xformers."):
            continue
        is_an_argument = isinstance(source.parent(source.call_of(node) or node), cst.Arg)
        if "Diagonal" in name or ("Mask" in name and not is_an_argument):
            return True
    return False


def _replaced(name: str, kept: list[int], causal: list[int], old: Any) -> Any:
    args = [
        old.args[index].with_changes(value=cst.Name("None")) if index in causal else old.args[index] for index in kept
    ]
    args = [argument for index, argument in zip(kept, args, strict=True) if not (index in causal and argument.keyword)]
    if causal:
        args += cst.ensure_type(cst.parse_expression("f(is_causal=True)"), cst.Call).args
    if len(args) != len(old.args) or causal:
        args = with_same_ending(args, old.args)
    return old.with_changes(func=cst.Name(name), args=args)


REWRITE = Rewrite(
    "flash-attn and xformers give way to torch's own attention",
    r"flash_attn|xformers",
    _edits,
    Safety.UNSAFE,
    "another kernel rounds in another way, and draws other numbers for dropout",
)
