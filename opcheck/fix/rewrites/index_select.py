"""`table[index]`, where the target refuses to index a complex tensor."""

from collections.abc import Iterator
from typing import Any

import libcst as cst

from opcheck.fix.edits import Edit
from opcheck.fix.python_file import PythonFile
from opcheck.fix.rewrites import Rewrite, Safety


def _edits(source: PythonFile) -> Iterator[Edit]:
    def selected(old: Any) -> str:
        index = source.code(old.slice[0].slice.value)
        return f"{source.code(old.value)}.index_select(0, {index}.flatten()).unflatten(0, {index}.shape)"

    for node in source.nodes(cst.Subscript):
        parent = source.parent(node)
        index = getattr(node.slice[0].slice, "value", None)
        is_read = not isinstance(parent, cst.Subscript | cst.AssignTarget | cst.AugAssign | cst.Del)
        if is_read and len(node.slice) == 1 and isinstance(index, cst.Name | cst.Attribute):
            findings = source.findings_in(node, "__getitem__")
            if any(finding.blocking and finding.dtype == "complex64" and not finding.library for finding in findings):
                yield source.replacing(node, selected)


REWRITE = Rewrite(
    "a complex tensor is indexed with `index_select`",
    r"\[",
    _edits,
    Safety.UNSAFE,
    "it takes no mask and no index below zero",
    needs_a_finding=True,
)
