"""What only CUDA has a value for. On an NPU it is None, or it raises an error."""

from collections.abc import Iterator

import libcst as cst

from opcheck.fix.edits import Edit
from opcheck.fix.python_file import PythonFile, last_name, root_name
from opcheck.fix.rewrites import Rewrite
from opcheck.source.uses import UseKind

_PARTS = {"major": 0, "minor": 1}
_TRAINER_SETTINGS = ("TrainingArguments", "SFTConfig", "DPOConfig", "GRPOConfig")


def _edits(source: PythonFile) -> Iterator[Edit]:
    yield from _capabilities(source)
    yield from _versions(source)
    for node in source.nodes(cst.Name):
        if node.value == "True" and _turns_tf32_on(source, node):
            yield source.replacing(node, '$DEVICE_TYPE != "npu"')


def _capabilities(source: PythonFile) -> Iterator[Edit]:
    capability = source.name_for("device_capability")
    for use, node in source.uses_to_port(UseKind.CUDA_MEMBER):
        call = source.call_of(node)
        if use.member == "get_device_capability":
            yield source.replacing(node, "$device_capability", retires=(root_name(node),))
        elif use.member == "get_device_properties" and call and last_name(part := source.parent(call)) in _PARTS:
            yield source.replacing(part, lambda old: _part_of(source, capability, old), "device_capability")


def _versions(source: PythonFile) -> Iterator[Edit]:
    for _, node in source.uses_to_port(UseKind.VERSION):
        if isinstance(node, cst.Call):  # cuDNN's is a number
            yield _with_default(source, node, "0")
        else:
            yield _with_default(source, node, "'0.0'" if source.around(node, cst.FormattedString) else '"0.0"')


def _turns_tf32_on(source: PythonFile, node: cst.Name) -> bool:
    """Return whether a value is the setting of transformers' trainer, or the default of a field for it."""
    holder = source.parent(node)
    if isinstance(holder, cst.AnnAssign):
        owner = source.around(holder, cst.ClassDef)
        return last_name(holder.target) == "tf32" and owner is not None and "Train" in owner.name.value
    function = last_name(getattr(source.parent(holder), "func", None))
    return last_name(getattr(holder, "keyword", None)) == "tf32" and function.endswith(_TRAINER_SETTINGS)


def _with_default(source: PythonFile, node: cst.BaseExpression, default: str) -> Edit:
    return source.replacing(node, lambda old: f"{source.code(old)} or {default}")


def _part_of(source: PythonFile, capability: str, old: cst.Attribute) -> str:
    return f"{source.code(old.value.with_changes(func=cst.Name(capability)))}[{_PARTS[old.attr.value]}]"


REWRITE = Rewrite(
    "what is None on an NPU gets a value there",
    r"get_device_(capability|properties)|version\.cuda|cudnn\.version|tf32",
    _edits,
)
