"""`torch.cuda.synchronize()` and its kin, with autocast and GradScaler."""

from collections.abc import Iterator

import libcst as cst

from opcheck.fix.cuda_only import SHARED_MEMBERS, guards_cuda_alone, member_of_cuda
from opcheck.fix.edits import Edit
from opcheck.fix.rewrites import Rewrite
from opcheck.fix.source import PythonFile, last_name, root_name

_QUESTIONS = ("is_available", "device_count", "is_initialized")
_PROPERTIES_OF_AN_NPU = ("name", "total_memory")
_SCALER_S_SHARED_ARGUMENTS = 4  # an NPU's has another in the fifth place


def _edits(source: PythonFile) -> Iterator[Edit]:
    for node, name in source.references():
        member = member_of_cuda(name)
        if member not in SHARED_MEMBERS or source.knows_of_an_npu(node) or not _means_the_same(source, node, member):
            continue
        is_a_test = member in _QUESTIONS
        yield source.replacing(node, f"$DEVICE_MODULE.{member}", retires=(root_name(node),), is_a_test=is_a_test)


def _means_the_same(source: PythonFile, node: cst.CSTNode, member: str) -> bool:
    call = source.call_of(node)
    if isinstance(source.parent(node), cst.AssignTarget | cst.Del):
        return False
    if member == "amp.GradScaler" and call:
        return sum(not one.keyword for one in call.args) <= _SCALER_S_SHARED_ARGUMENTS
    if member == "get_device_properties" and call and isinstance(asked := source.parent(call), cst.Attribute):
        return last_name(asked) in _PROPERTIES_OF_AN_NPU
    return member not in _QUESTIONS or not guards_cuda_alone(source, node)


REWRITE = Rewrite("`torch.cuda` is the module of whichever card is there", r"\bcuda\b", _edits)
