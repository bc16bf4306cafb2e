"""`memory_format=torch.channels_last`, which an NPU refuses."""

import functools
from collections.abc import Iterator
from typing import Any

import libcst as cst

from opcheck.fix.edits import Edit
from opcheck.fix.python_file import PythonFile, last_name, with_same_ending
from opcheck.fix.rewrites import Rewrite, Safety


def _edits(source: PythonFile) -> Iterator[Edit]:
    for node, name in source.references():
        if name not in ("torch.channels_last", "torch.channels_last_3d") or source.is_beside_npu_code(node):
            continue
        argument = source.parent(node)
        call = source.around(node, cst.Call)
        if isinstance(argument, cst.Comparison | cst.ComparisonTarget) or (call and _only_asks(call)):
            continue
        is_an_option = isinstance(argument, cst.Arg) and last_name(argument.keyword) == "memory_format"
        has_comments = call is not None and "#" in source.code(call)
        if call and is_an_option and not has_comments and (len(call.args) > 1 or last_name(call.func) == "contiguous"):
            yield source.edit(call, functools.partial(_without, list(call.args).index(argument)))
        else:
            yield source.replacing(node, "torch.contiguous_format", "torch")


def _only_asks(call: cst.Call) -> bool:
    return last_name(call.func).startswith("is_")


def _without(at: int, old: Any) -> Any:
    return old.with_changes(args=with_same_ending([*old.args[:at], *old.args[at + 1 :]], old.args))


REWRITE = Rewrite(
    "`channels_last` is dropped",
    r"channels_last",
    _edits,
    Safety.UNSAFE,
    "CUDA then picks other convolution kernels, which may also be slower",
)
