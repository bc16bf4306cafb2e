"""`x.cuda()` and `x.is_cuda`."""

import functools
from collections.abc import Iterator
from typing import Any

import libcst as cst

from opcheck.fix.edits import Edit
from opcheck.fix.python_file import PythonFile, last_name
from opcheck.fix.rewrites import Rewrite
from opcheck.source.uses import UseKind


def _edits(source: PythonFile) -> Iterator[Edit]:
    for _, node in source.uses_to_port(UseKind.MOVE):
        call = source.call_of(node)
        if call and _moves_a_tensor(source, node, call):
            yield _move(source, call)
    if not source.project.defines_is_cuda:
        for _, node in source.uses_to_port(UseKind.IS_CUDA):
            yield source.replacing(node, functools.partial(_test_of_device_type, source), "DEVICE_TYPE", is_a_test=True)


def _test_of_device_type(source: PythonFile, old: cst.Attribute) -> str:
    return f"{source.code(old).removesuffix('is_cuda')}device.type == {source.name_for('DEVICE_TYPE')}"


def _moves_a_tensor(source: PythonFile, node: cst.Attribute, call: cst.Call) -> bool:
    """A class of the project's may have `cuda` and lack `to`. Then only a run can tell that this is torch's."""
    receiver = last_name(node.value.func) if isinstance(node.value, cst.Call) else ""
    if receiver == "super" or source.imported_as(node.value) or any(argument.star for argument in call.args):
        return False
    if sum(not argument.keyword for argument in call.args) > 1:
        return False
    ran = (use.user for use in source.project.uses if use.name == "Tensor.cuda")
    is_made_by_torch = isinstance(node.value, cst.Call) and source.imported_as(node.value.func).startswith("torch.")
    has_run = any(line.file == source.file and line.line in source.lines(call) for line in ran)
    return not source.project.defines_cuda or is_made_by_torch or has_run


def _move(source: PythonFile, call: cst.Call) -> Edit:
    index = next(
        (index for index, argument in enumerate(call.args) if last_name(argument.keyword) in ("", "device")), None
    )
    which = None if index is None else call.args[index].value
    is_plain = which is None or isinstance(which, cst.Integer)
    name = source.name_for(needs := "DEVICE_TYPE" if is_plain else "card_device")

    def change(old: Any) -> Any:
        args = list(old.args)
        if index is None:
            args.insert(0, cst.Arg(cst.Name(name)))
        elif is_plain and not source.around(call, cst.FormattedString):
            args[index] = args[index].with_changes(
                value=cst.parse_expression(f'f"{{{name}}}:{args[index].value.value}"')
            )
        else:
            given = [cst.Arg(cst.Name(name))] if is_plain else []
            function = cst.parse_expression("torch.device" if is_plain else name)
            args[index] = args[index].with_changes(value=cst.Call(function, [*given, cst.Arg(args[index].value)]))
        return old.with_changes(func=old.func.with_changes(attr=cst.Name("to")), args=args)

    return source.edit(call, change, needs)


REWRITE = Rewrite("`.cuda()` and `.is_cuda` are for whichever card is there", r"\.\s*(is_)?cuda\b", _edits)
