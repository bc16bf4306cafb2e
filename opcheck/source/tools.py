"""Tells whether a string asks for one of NVIDIA's tools outside torch."""

import ast
from typing import NamedTuple

from opcheck.core.circumstances import Given
from opcheck.core.syntax_tree import SourceFile, last_name
from opcheck.core.tools import ONNX_PROVIDERS, STARTS_NVIDIA_SMI
from opcheck.core.use_names import NVIDIA_SMI, ONNX_SESSION

_SHELLS = ("system", "popen", "getoutput", "getstatusoutput")
_ONLY_LOOK = ("which", "find_executable", "print", "exists")  # these start nothing


class Tool(NamedTuple):
    name: str
    given: Given


def tool_named(file: SourceFile, node: ast.AST, text: str) -> Tool | None:
    """Return the tool that a string starts or chooses. One that is only compared or printed does neither."""
    parent = file.parent(node)
    if isinstance(parent, ast.Compare | ast.Expr) or last_name(getattr(parent, "func", None)) in _ONLY_LOOK:
        return None
    if text in ONNX_PROVIDERS:
        return Tool(ONNX_SESSION, Given.CUDA_PROVIDER)
    if STARTS_NVIDIA_SMI.search(text):
        return Tool(NVIDIA_SMI, Given.IN_A_SHELL if _survives_absence(parent) else Given.COMMAND)
    return None


def _survives_absence(call: ast.AST | None) -> bool:
    if not isinstance(call, ast.Call):
        return False
    words = ast.unparse(call)
    return last_name(call.func) in _SHELLS or ("shell=True" in words and "check" not in words)
