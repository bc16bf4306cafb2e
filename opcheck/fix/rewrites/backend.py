"""The backend `"nccl"`."""

import re
from collections.abc import Iterator

import libcst as cst

from opcheck.fix.cuda_only import guards_cuda_alone
from opcheck.fix.edits import Edit
from opcheck.fix.rewrites import Rewrite
from opcheck.fix.source import PythonFile, text_of
from opcheck.fix.strings import Purpose, has_purpose, is_tested

_BACKEND = Purpose(
    names=re.compile(r"(\w*_)?backend", re.IGNORECASE),
    takes_it_first=re.compile(r"init_process_group|init_distributed"),
    expressions=re.compile(r"backend", re.IGNORECASE),
)
_BY_DEVICE = re.compile(r"(cpu:gloo,)?cuda:nccl(,cpu:gloo)?")


def _edits(source: PythonFile) -> Iterator[Edit]:
    strings = (node for node in source.nodes(cst.SimpleString) if text_of(node).lower() == "nccl")
    constants = (node for node, name in source.references() if name == "torch.distributed.Backend.NCCL")
    for node in (*strings, *constants):
        is_kept = source.knows_of_an_npu(node) or guards_cuda_alone(source, node)
        is_an_argument = isinstance(source.parent(node), cst.Arg)  # torch takes any letter case there
        is_as_typed = text_of(node) in ("", "nccl") or is_an_argument
        if has_purpose(source, node, _BACKEND) and is_as_typed and not is_kept:
            yield source.replacing(node, "$COLLECTIVE_BACKEND", is_a_test=is_tested(source, node))
    for node in source.nodes(cst.SimpleString):
        if _BY_DEVICE.fullmatch(text_of(node)) and has_purpose(source, node, _BACKEND):
            neutral = text_of(node).replace("cuda:nccl", "{$DEVICE_TYPE}:{$COLLECTIVE_BACKEND}")
            yield from (
                [] if source.knows_of_an_npu(node) else [source.replacing(node, f"f{node.quote}{neutral}{node.quote}")]
            )


REWRITE = Rewrite('"nccl" becomes "hccl" on an NPU', r"nccl|NCCL", _edits)
