"""What only CUDA has a value for. On an NPU it is None, or it raises an error."""

from collections.abc import Iterator

import libcst as cst

from opcheck.fix.cuda_only import guards_cuda_alone
from opcheck.fix.edits import Edit
from opcheck.fix.rewrites import Rewrite
from opcheck.fix.source import PythonFile, last_name, root_name

_PARTS = {"major": 0, "minor": 1}
_ORDERS = (cst.LessThan, cst.LessThanEqual, cst.GreaterThan, cst.GreaterThanEqual)
_TRAINER_S_SETTINGS = ("TrainingArguments", "SFTConfig", "DPOConfig", "GRPOConfig")
_PARSERS = ("float", "int", "parse", "Version", "LooseVersion")


def _edits(source: PythonFile) -> Iterator[Edit]:
    capability = source.name_for("device_capability")
    for node, name in source.references():
        call = source.call_of(node)
        if not name.startswith("torch.") or source.knows_of_an_npu(node):
            continue
        if name == "torch.cuda.get_device_capability" and not guards_cuda_alone(source, node):
            yield source.replacing(node, "$device_capability", retires=(root_name(node),))
        elif name == "torch.cuda.get_device_properties" and call and last_name(part := source.parent(call)) in _PARTS:
            if not guards_cuda_alone(source, node):
                yield source.replacing(part, lambda old: _part_of(source, capability, old), "device_capability")
        elif name == "torch.version.cuda" and _is_computed_with(source, node) and not _is_tested_first(source, node):
            zero = "'0.0'" if source.around(node, cst.FormattedString) else '"0.0"'
            yield _with_default(source, node, zero)
        elif name == "torch.backends.cudnn.version" and call and _is_computed_with(source, call):
            yield _with_default(source, call, "0")
    for node in (node for node in source.nodes(cst.Name) if node.value == "True" and _turns_tf32_on(source, node)):
        yield source.replacing(node, '$DEVICE_TYPE != "npu"')


def _turns_tf32_on(source: PythonFile, node: cst.Name) -> bool:
    """Return whether a value is the setting of transformers' trainer, or the default of a field for it."""
    holder = source.parent(node)
    if isinstance(holder, cst.AnnAssign):
        owner = source.around(holder, cst.ClassDef)
        return last_name(holder.target) == "tf32" and owner is not None and "Train" in owner.name.value
    function = last_name(getattr(source.parent(holder), "func", None))
    return last_name(getattr(holder, "keyword", None)) == "tf32" and function.endswith(_TRAINER_S_SETTINGS)


def _with_default(source: PythonFile, node: cst.BaseExpression, default: str) -> Edit:
    return source.replacing(node, lambda old: f"{source.code(old)} or {default}")


def _part_of(source: PythonFile, capability: str, old: cst.Attribute) -> str:
    return f"{source.code(old.value.with_changes(func=cst.Name(capability)))}[{_PARTS[old.attr.value]}]"


def _is_computed_with(source: PythonFile, node: cst.CSTNode) -> bool:
    parent = source.parent(node)
    if isinstance(parent, cst.Comparison | cst.ComparisonTarget):
        targets = parent.comparisons if isinstance(parent, cst.Comparison) else [parent]
        return any(isinstance(target.operator, _ORDERS) for target in targets)
    if isinstance(parent, cst.Arg):
        return last_name(getattr(source.parent(parent), "func", None)) in _PARSERS
    return isinstance(parent, cst.Attribute | cst.Subscript | cst.BinaryOperation)


def _is_tested_first(source: PythonFile, node: cst.CSTNode) -> bool:
    """Return whether the code asks for a version of CUDA before it uses one."""
    tests = [
        one.left if isinstance(one, cst.BooleanOperation) else one.test
        for one in source.ancestors(node)
        if isinstance(one, cst.BooleanOperation | cst.If | cst.IfExp)
    ]
    return any("version.cuda" in source.code(test) and test not in (node, *source.ancestors(node)) for test in tests)


REWRITE = Rewrite(
    "what is None on an NPU gets a value there",
    r"get_device_(capability|properties)|version\.cuda|cudnn\.version|tf32",
    _edits,
)
