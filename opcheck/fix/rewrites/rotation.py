"""`x * cos + rotate_half(x) * sin`, where a run has shown that the fused operator's contract holds."""

import re
from collections.abc import Iterator

import libcst as cst

from opcheck.fix.edits import Edit
from opcheck.fix.python_file import PythonFile
from opcheck.fix.rewrites import Rewrite, Safety

_ROTATION = re.compile(r"\(?([\w.]+) \* ([\w.]+)\)? \+ \(?[\w.]*rotate_half\(\1\) \* ([\w.]+)\)?")
_SWAPS_HALVES = re.compile(r"cat\(\s*[(\[]\s*-")


def _edits(source: PythonFile) -> Iterator[Edit]:
    helpers = (
        source.code(function)
        for function in source.nodes(cst.FunctionDef)
        if function.name.value.endswith("rotate_half")
    )
    if all(map(_SWAPS_HALVES.search, helpers)):
        for node in source.nodes(cst.BinaryOperation):
            found = _ROTATION.fullmatch(code := source.code(node.with_changes(lpar=(), rpar=())))
            if found and source.findings_in(node, "rotation") and not source.is_beside_npu_code(node):
                x, cos, sin = found.groups()
                test = f'{x}.device.type == "npu" and {x}.dtype == {cos}.dtype'
                yield source.replacing(
                    node, f"torch.ops.npu.npu_rotary_mul({x}, {cos}, {sin}) if {test} else {code}", "torch"
                )


REWRITE = Rewrite(
    "rotation is fused on an NPU",
    r"rotate_half",
    _edits,
    Safety.FOR_SPEED,
    "the fused operator rounds only once",
    needs_a_finding=True,
)
