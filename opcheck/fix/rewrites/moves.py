"""`x.cuda()` and `x.is_cuda`."""

import functools
from collections.abc import Iterator
from typing import Any

import libcst as cst

from opcheck.fix.cuda_only import guards_cuda_alone
from opcheck.fix.edits import Edit
from opcheck.fix.rewrites import Rewrite
from opcheck.fix.source import PythonFile, last_name, root_name

_NO_TENSORS = ("self", "args", "opt", "opts", "cfg", "config")


def _edits(source: PythonFile) -> Iterator[Edit]:
    for node in source.nodes(cst.Attribute):
        call = source.call_of(node)
        if node.attr.value == "cuda" and call and _moves_a_tensor(source, node, call):
            yield from [] if source.knows_of_an_npu(node) else [_move(source, call)]
        elif node.attr.value == "is_cuda" and not call and _asks_a_tensor(source, node):
            yield source.replacing(node, functools.partial(_test_of_its_type, source), "DEVICE_TYPE", is_a_test=True)


def _test_of_its_type(source: PythonFile, old: cst.Attribute) -> str:
    return f"{source.code(old).removesuffix('is_cuda')}device.type == {source.name_for('DEVICE_TYPE')}"


def _moves_a_tensor(source: PythonFile, node: cst.Attribute, call: cst.Call) -> bool:
    """A class of the project's may have `cuda` and lack `to`. Then only a run can tell that this is torch's."""
    receiver = last_name(node.value.func) if isinstance(node.value, cst.Call) else ""
    if receiver == "super" or source.imported_as(node.value) or any(one.star for one in call.args):
        return False
    if sum(not one.keyword for one in call.args) > 1:
        return False
    ran = (use.user for use in source.project.uses if use.name == "Tensor.cuda")
    is_torch_s = isinstance(node.value, cst.Call) and source.imported_as(node.value.func).startswith("torch.")
    has_run = any(line.file == source.file and line.line in source.lines(call) for line in ran)
    return not source.project.defines_cuda or is_torch_s or has_run


def _asks_a_tensor(source: PythonFile, node: cst.Attribute) -> bool:
    is_a_setting = source.project.defines_is_cuda or (
        isinstance(node.value, cst.Name) and root_name(node) in _NO_TENSORS
    )
    return not (is_a_setting or source.knows_of_an_npu(node) or guards_cuda_alone(source, node))


def _move(source: PythonFile, call: cst.Call) -> Edit:
    at = next((at for at, one in enumerate(call.args) if last_name(one.keyword) in ("", "device")), None)
    which = None if at is None else call.args[at].value
    is_plain = which is None or isinstance(which, cst.Integer)
    name = source.name_for(needs := "DEVICE_TYPE" if is_plain else "card_device")

    def change(old: Any) -> Any:
        args = list(old.args)
        if at is None:
            args.insert(0, cst.Arg(cst.Name(name)))
        elif is_plain and not source.around(call, cst.FormattedString):
            args[at] = args[at].with_changes(value=cst.parse_expression(f'f"{{{name}}}:{args[at].value.value}"'))
        else:
            given = [cst.Arg(cst.Name(name))] if is_plain else []
            function = cst.parse_expression("torch.device" if is_plain else name)
            args[at] = args[at].with_changes(value=cst.Call(function, [*given, cst.Arg(args[at].value)]))
        return old.with_changes(func=old.func.with_changes(attr=cst.Name("to")), args=args)

    return source.edit(call, change, needs)


REWRITE = Rewrite("`.cuda()` and `.is_cuda` are for whichever card is there", r"\.\s*(is_)?cuda\b", _edits)
