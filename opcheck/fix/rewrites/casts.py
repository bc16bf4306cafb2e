"""The line that a refused dtype comes from."""

import functools
from collections.abc import Iterator
from typing import Any

import libcst as cst

from opcheck.core.dtypes import SPELLINGS
from opcheck.fix.edits import Edit
from opcheck.fix.python_file import PythonFile, last_name
from opcheck.fix.rewrites import Rewrite, Safety

_METHODS = {"float32": "float", "float16": "half", "int32": "int", "int64": "long", "complex64": "cfloat"}
_TYPES = {"float32": "FloatTensor", "float16": "HalfTensor", "int32": "IntTensor", "int64": "LongTensor"}
_COUNTERPARTS = {
    ("float64", "float32"): ("complex128", "complex64"),
    ("complex128", "complex64"): ("float64", "float32"),
}
_TAKE_AN_ARRAY = ("torch.from_numpy", "torch.tensor", "torch.as_tensor", "torch.asarray")


def _edits(source: PythonFile) -> Iterator[Edit]:
    causes = {
        (place.line, finding.stray, finding.instead): None
        for finding in source.project.findings or ()
        if finding.blocking and finding.arose and finding.instead and not finding.switch
        for place in (finding.arose, *finding.also_arose)
        if place.file == source.file and not place.through
    }
    edits = (edit for line, *change in causes for edit in _at_a_cause(source, line, *change))
    yield from {edit.at: edit for edit in edits}.values()


def _at_a_cause(source: PythonFile, line: int, stray: str, instead: str) -> list[Edit]:
    changes = dict([(stray, instead), _COUNTERPARTS.get((stray, instead), (stray, instead))])
    calls = [call for call in source.nodes(cst.Call) if line in source.lines(call)]
    parts = [part for call in calls for part in (call.func, *(argument.value for argument in call.args))]
    spelt = [edit for part in parts for node in _values_of(source, part) for edit in _respelt(source, node, changes)]
    arrays = (
        call for call in calls if source.imported_as(call.func) in _TAKE_AN_ARRAY and source.lines(call)[0] == line
    )
    cast = functools.partial(_cast, changes.get("float64", instead))
    return spelt or [source.edit(call, cast, "torch") for call in arrays]


def _values_of(source: PythonFile, node: Any) -> Iterator[cst.BaseExpression]:
    """Yield an expression, and what it may stand for: either side of a choice, or the value of a variable."""
    yield node
    if isinstance(node, cst.IfExp):
        yield from (node.body, node.orelse)
    if isinstance(node, cst.Name):
        for binding in source.bindings_of(node):
            holder = source.parent(binding) if isinstance(binding, cst.Name) else binding
            if isinstance(holder, cst.AssignTarget):
                holder = source.parent(holder)
            value = holder.default if isinstance(holder, cst.Param) else getattr(holder, "value", None)
            yield from (value.body, value.orelse) if isinstance(value, cst.IfExp) else filter(None, [value])


def _respelt(source: PythonFile, node: Any, changes: dict[str, str]) -> Iterator[Edit]:
    name = last_name(node)
    is_from_torch = source.imported_as(node).startswith("torch.")
    if isinstance(node, cst.Name):
        is_builtin_float = name == "float" and last_name(getattr(source.parent(node), "keyword", None)) == "dtype"
        if is_builtin_float and "float64" in changes:
            yield source.replacing(node, "torch.float32", "torch")
    elif isinstance(node, cst.Attribute) and (dtype := changes.get(SPELLINGS.get(name.lower(), ""))):
        call = source.call_of(node)
        if is_from_torch:
            new = _TYPES.get(dtype) if name.endswith("Tensor") else dtype
        else:  # a method, unless it is NumPy's dtype
            new = _METHODS.get(dtype) if call and not call.args and not source.imported_as(node) else None
        if new:
            yield source.edit(node, lambda old: old.with_changes(attr=cst.Name(new)))


def _cast(dtype: str, old: Any) -> Any:
    args = [] if dtype == "float32" else [cst.Arg(cst.parse_expression(f"torch.{dtype}"))]
    return cst.Call(cst.Attribute(old, cst.Name("to" if args else "float")), args)


REWRITE = Rewrite(
    "a dtype that the target refuses is changed where it comes from",
    r"torch",
    _edits,
    Safety.UNSAFE,
    "the new dtype has fewer digits or a smaller range, on CUDA too",
    needs_a_finding=True,
)
