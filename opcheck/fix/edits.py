"""One change to one place in a file."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import libcst as cst


@dataclass(frozen=True, eq=False)
class Edit:
    line: int
    at: cst.CSTNode | range  # the node that it replaces or, in a shell script, the bytes
    change: Callable[[Any], Any]  # it is given the node, with the edits inside it made, and returns the new one
    needs: tuple[str, ...] = ()  # definitions, by their names in `definitions.py`
    retires: tuple[str, ...] = ()  # imported names that may have no other use
    is_a_test: bool = False  # it lets an NPU into a branch that only CUDA took
