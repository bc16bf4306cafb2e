"""`torch.cuda.nvtx`, which raises an error without CUDA."""

import functools
from collections.abc import Iterator
from typing import Any

import libcst as cst

from opcheck.fix.cuda_only import NVTX_MARKS, NVTX_RANGE, member_of_cuda
from opcheck.fix.edits import Edit
from opcheck.fix.rewrites import Rewrite
from opcheck.fix.source import PythonFile, root_name


def _edits(source: PythonFile) -> Iterator[Edit]:
    for node, name in source.references():
        if (member := member_of_cuda(name)) not in (NVTX_RANGE, *NVTX_MARKS) or source.knows_of_an_npu(node):
            continue
        call, line = source.call_of(node), source.around(node, cst.SimpleStatementLine)
        if member == NVTX_RANGE:
            yield source.replacing(node, "$nvtx_range", retires=(root_name(node),))
        elif call and line and list(line.body) == [source.parent(call)] and isinstance(line.body[0], cst.Expr):
            yield source.edit(line, functools.partial(_guarded, source.name_for("DEVICE_TYPE")), "DEVICE_TYPE")


def _guarded(name: str, old: Any) -> Any:
    body = cst.IndentedBlock([old.with_changes(leading_lines=())])
    return cst.If(cst.parse_expression(f'{name} != "npu"'), body, leading_lines=old.leading_lines)


REWRITE = Rewrite("NVTX is used only where there is CUDA", r"nvtx", _edits)
