"""`torch.cuda.synchronize()` and its kin, with autocast and GradScaler."""

from collections.abc import Iterator

import libcst as cst

from opcheck.devices import NPU
from opcheck.fix.edits import Edit
from opcheck.fix.python_file import PythonFile, last_name, root_name
from opcheck.fix.rewrites import Rewrite
from opcheck.source.uses import UseKind

_PROPERTIES_OF_AN_NPU = ("name", "total_memory")
_SHARED_SCALER_ARGUMENTS = 4  # an NPU's GradScaler has another in the fifth place


def _edits(source: PythonFile) -> Iterator[Edit]:
    for use, node in source.uses_to_port(UseKind.CUDA_MEMBER):
        if use.member in NPU.cuda_members and _means_the_same(source, node, use.member):
            code = f"$DEVICE_MODULE.{use.member}"
            yield source.replacing(node, code, retires=(root_name(node),), is_a_test=use.is_a_test)


def _means_the_same(source: PythonFile, node: cst.CSTNode, member: str) -> bool:
    call = source.call_of(node)
    if member == "amp.GradScaler" and call:
        return sum(not argument.keyword for argument in call.args) <= _SHARED_SCALER_ARGUMENTS
    if member == "get_device_properties" and call and isinstance(asked := source.parent(call), cst.Attribute):
        return last_name(asked) in _PROPERTIES_OF_AN_NPU
    return True


REWRITE = Rewrite("`torch.cuda` is the module of whichever card is there", r"\bcuda\b", _edits)
