"""A module that computes RMS norm in several calls."""

import functools
import re
from collections.abc import Iterator
from typing import Any

import libcst as cst

from opcheck.fix.edits import Edit
from opcheck.fix.python_file import PythonFile
from opcheck.fix.rewrites import Rewrite, Safety

_STEPS = (r"sqrt\(", r"mean\(.*-1", r"pow\(2|\*\* ?2|square\(|(\b\w+) \* \1\b")  # it must have each of these
_ANOTHER_NORM = re.compile(r"1(\.0?)? ?\+|\+ ?1(\.0?)?\b(?![e.])|\.var\(|\.std\(| - |silu|npu_")
_WEIGHT = re.compile(r"self\.(\w+) = (?:torch\.)?(?:nn\.)?Parameter\(\s*torch\.ones")
_OWN = re.compile(r"self\.(\w+)\b(?!\()")
_COMMENT = re.compile(r'#.*|"""[\s\S]*?"""')


def _edits(source: PythonFile) -> Iterator[Edit]:
    for function in source.nodes(cst.FunctionDef):
        owner = source.around(function, cst.ClassDef)
        parameters = function.params
        if not owner or function.name.value != "forward" or len(parameters.params) != 2 or parameters.kwonly_params:
            continue
        is_a_method_of_a_norm = (
            source.findings_in(owner, "rms_norm") if source.project.findings is not None else "RMS" in owner.name.value
        )
        if (
            is_a_method_of_a_norm
            and isinstance(function.body, cst.IndentedBlock)
            and (code := _fused(source, owner, function))
        ):
            has_docstring = function.get_docstring() is not None
            yield source.edit(function.body, functools.partial(_starting_with, code, int(has_docstring)), "torch")


def _fused(source: PythonFile, owner: cst.ClassDef, forward: cst.FunctionDef) -> str:
    """Return the code that calls the fused operator, or nothing if the class may compute more than that does."""
    methods = [statement for statement in owner.body.body if isinstance(statement, cst.FunctionDef)]
    helpers = [method for method in methods if f"self.{method.name.value}(" in source.code(forward)]
    code = _COMMENT.sub("", "".join(source.code(method.body) for method in (forward, *helpers)))
    weights = _WEIGHT.findall(whole := source.code(owner))
    used = set(_OWN.findall(code))
    epsilons = [name for name in used if "eps" in name]
    if len(weights) != 1 or len(epsilons) != 1 or used - {"bias"} != {*weights, *epsilons}:
        return ""
    if _ANOTHER_NORM.search(code) or not all(re.search(step, code) for step in _STEPS):
        return ""
    x = forward.params.params[1].name.value
    weight = f"self.{weights[0]}"
    tests = [f'{x}.device.type == "npu"', *([f"{weight} is not None"] if f"{weight} is" in whole else [])]
    tests += [*(["self.bias is None"] if "bias" in used else []), f"{x}.dtype == {weight}.dtype"]
    return f"if {' and '.join(tests)}:\n    return torch.ops.npu.npu_rms_norm({x}, {weight}, self.{epsilons[0]})[0]\n"


def _starting_with(code: str, position: int, old: Any) -> Any:
    return old.with_changes(body=[*old.body[:position], cst.parse_statement(code), *old.body[position:]])


REWRITE = Rewrite(
    "RMS norm is fused on an NPU",
    r"(?s)\A(?=.*sqrt\()(?=.*mean\()(?=.*Parameter\()",
    _edits,
    Safety.FOR_SPEED,
    "the fused operator rounds only once",
)
