"""`self.attention(q, k, v)[0]`, where the weights of MultiheadAttention are computed and dropped."""

import re
from collections.abc import Iterator
from typing import Any

import libcst as cst

from opcheck.fix.edits import Edit
from opcheck.fix.python_file import PythonFile, last_name, with_same_ending
from opcheck.fix.rewrites import Rewrite, Safety

_BEFORE_NEED_WEIGHTS = 4  # arguments


def _edits(source: PythonFile) -> Iterator[Edit]:
    layers = {
        (source.around(node, cst.ClassDef), source.code(node.targets[0].target))
        for node in source.nodes(cst.Assign)
        if isinstance(node.value, cst.Call) and source.imported_as(node.value.func) == "torch.nn.MultiheadAttention"
    }
    if layers:
        for call in source.nodes(cst.Call):
            if (source.around(call, cst.ClassDef), source.code(call.func)) in layers and _drops_weights(source, call):
                may_ask = any(argument.star or last_name(argument.keyword) == "need_weights" for argument in call.args)
                if (
                    call.args
                    and not may_ask
                    and sum(not argument.keyword for argument in call.args) <= _BEFORE_NEED_WEIGHTS
                ):
                    yield source.edit(call, _without_weights)


def _drops_weights(source: PythonFile, call: cst.Call) -> bool:
    parent = source.parent(call)
    if isinstance(parent, cst.Subscript):
        return source.code(parent.slice[0]) == "0"
    target = parent.targets[0].target if isinstance(parent, cst.Assign) else None
    if isinstance(target, cst.Name) and isinstance(
        block := source.parent(line := source.parent(parent)), cst.IndentedBlock
    ):
        following = "".join(map(source.code, block.body[block.body.index(line) + 1 :][:1]))
        return bool(re.match(rf"\s*{target.value} = {target.value}\[0\]\s*(#|$)", following))
    return isinstance(target, cst.Tuple) and last_name(target.elements[-1].value) == "_"


def _without_weights(old: Any) -> Any:
    option = cst.ensure_type(cst.parse_expression("f(need_weights=False)"), cst.Call).args
    return old.with_changes(args=with_same_ending([*old.args, *option], old.args))


REWRITE = Rewrite(
    "attention weights that are dropped are not computed",
    r"MultiheadAttention",
    _edits,
    Safety.FOR_SPEED,
    "attention then takes a fused kernel, on CUDA too",
)
