"""The backend `"nccl"`."""

from collections.abc import Iterator

from opcheck.fix.edits import Edit
from opcheck.fix.python_file import PythonFile, text_of
from opcheck.fix.rewrites import Rewrite
from opcheck.source.uses import UseKind


def _edits(source: PythonFile) -> Iterator[Edit]:
    for use, node in source.uses_to_port(UseKind.BACKEND_NAME):
        if "cuda:nccl" in text_of(node):
            neutral = text_of(node).replace("cuda:nccl", "{$DEVICE_TYPE}:{$COLLECTIVE_BACKEND}")
            yield source.replacing(node, f"f{node.quote}{neutral}{node.quote}")
        else:
            yield source.replacing(node, "$COLLECTIVE_BACKEND", is_a_test=use.is_a_test)


REWRITE = Rewrite('"nccl" becomes "hccl" on an NPU', r"nccl|NCCL", _edits)
