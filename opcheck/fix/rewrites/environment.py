"""`os.environ["CUDA_VISIBLE_DEVICES"] = ...` and its kin."""

import functools
from collections.abc import Iterator
from typing import Any

import libcst as cst

from opcheck.fix.edits import Edit
from opcheck.fix.python_file import PythonFile, last_name, text_of
from opcheck.fix.rewrites import Rewrite
from opcheck.fix.variables import ANY_NAME, counterpart


def _edits(source: PythonFile) -> Iterator[Edit]:
    for node in source.nodes(cst.Assign):
        target = node.targets[0].target
        is_a_variable = isinstance(target, cst.Subscript) and source.imported_as(target.value) == "os.environ"
        if is_a_variable and (code := _for_an_npu(source, target, last_name(target), node.value)):
            yield source.edit(node, functools.partial(_also_to, code))
    for call in source.nodes(cst.Call):
        is_a_default = source.imported_as(call.func) == "os.environ.setdefault" and len(call.args) == 2
        line = source.parent(source.parent(call))
        if is_a_default and isinstance(line, cst.SimpleStatementLine) and text_of(value := call.args[1].value):
            code = _for_an_npu(source, call, text_of(call.args[0].value), value)
            if code:
                yield source.edit(line, functools.partial(_followed_by, code))


def _for_an_npu(source: PythonFile, node: cst.CSTNode, name: str, value: cst.CSTNode) -> str:
    """Return a node's code with the NPU's variable, or nothing if it has none or the program sets it already."""
    other = counterpart(name, text_of(value) if isinstance(value, cst.SimpleString) else None)
    is_new = other not in source.code(source.around(node, cst.FunctionDef) or source.module)
    return source.code(node).replace(name, other) if is_new else ""


def _also_to(target: str, old: Any) -> Any:
    return old.with_changes(targets=[*old.targets, cst.AssignTarget(cst.parse_expression(target))])  # type: ignore[arg-type]


def _followed_by(code: str, old: Any) -> Any:
    return cst.FlattenSentinel([old, cst.parse_statement(code)])


REWRITE = Rewrite("the NPU's variables are set with CUDA's", ANY_NAME, _edits)
