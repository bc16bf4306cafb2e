"""`os.environ["CUDA_VISIBLE_DEVICES"] = ...` and its kin."""

import functools
from collections.abc import Iterator
from typing import Any

import libcst as cst

from opcheck.fix.edits import Edit
from opcheck.fix.rewrites import Rewrite
from opcheck.fix.source import Source, last_name, text_of
from opcheck.fix.variables import ANY_NAME, counterpart


def _edits(source: Source) -> Iterator[Edit]:
    for node in source.nodes(cst.Assign):
        target, value = (
            node.targets[0].target,
            text_of(node.value) if isinstance(node.value, cst.SimpleString) else None,
        )
        if isinstance(target, cst.Subscript) and source.imported_as(target.value) == "os.environ":
            other = counterpart(last_name(target), value)
            if other and other not in source.code(source.around(node, cst.FunctionDef) or source.module):
                code = source.code(target).replace(last_name(target), other)
                yield source.edit(node, functools.partial(_also_to, code))


def _also_to(target: str, old: Any) -> Any:
    return old.with_changes(targets=[*old.targets, cst.AssignTarget(cst.parse_expression(target))])  # type: ignore[arg-type]


REWRITE = Rewrite("the NPU's variables are set with CUDA's", ANY_NAME, _edits)
