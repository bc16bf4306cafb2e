"""`torch.cuda.nvtx`, which raises an error without CUDA."""

import functools
from collections.abc import Iterator
from typing import Any

import libcst as cst

from opcheck.fix.edits import Edit
from opcheck.fix.python_file import PythonFile, root_name
from opcheck.fix.rewrites import Rewrite
from opcheck.source.cuda_only import NVTX_MARKS, NVTX_RANGE
from opcheck.source.uses import UseKind


def _edits(source: PythonFile) -> Iterator[Edit]:
    for use, node in source.uses_to_port(UseKind.CUDA_MEMBER):
        if use.member == NVTX_RANGE:
            yield source.replacing(node, "$nvtx_range", retires=(root_name(node),))
        elif use.member in NVTX_MARKS and (line := _line_that_only_calls(source, node)):
            yield source.edit(line, functools.partial(_guarded, source.name_for("DEVICE_TYPE")), "DEVICE_TYPE")


def _line_that_only_calls(source: PythonFile, function: cst.CSTNode) -> cst.SimpleStatementLine | None:
    call = source.call_of(function)
    line = source.around(function, cst.SimpleStatementLine)
    if call and line and list(line.body) == [source.parent(call)] and isinstance(line.body[0], cst.Expr):
        return line
    return None


def _guarded(name: str, old: Any) -> Any:
    body = cst.IndentedBlock([old.with_changes(leading_lines=())])
    return cst.If(cst.parse_expression(f'{name} != "npu"'), body, leading_lines=old.leading_lines)


REWRITE = Rewrite("NVTX is used only where there is CUDA", r"nvtx", _edits)
