"""A matrix as a plain list of requirements."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from opcheck.core.dtypes import COMMON
from opcheck.core.files import read_bytes
from opcheck.core.matrix import Matrix
from opcheck.core.names import bundled_catalogue
from opcheck.core.report import Target
from opcheck.core.trace import Call, Line, Trace
from opcheck.core.yamlfile import MAX_BYTES


def required_calls(matrix: Matrix, targets: Sequence[Target], name: str) -> Trace:
    """Return a trace with one call for each cell of the grid, at the line that names its operator."""
    catalogue = bundled_catalogue().with_rows([*matrix.declared, *(op for target in targets for op in target.ops)])
    file = Path(os.path.relpath(name)).as_posix()
    lines = read_bytes(Path(matrix.path), MAX_BYTES).decode(errors="replace").splitlines()
    places = dict.fromkeys(matrix.select(catalogue), Line(file, 1))
    for pattern in reversed(matrix.ops):
        place = Line(file, _line_naming(pattern, lines))
        places.update(dict.fromkeys(catalogue.rows(pattern), place))
    calls = [
        Call(op=op, dtype=dtype, phase="forward", count=1, user=place)
        for op, place in places.items()
        for dtype in matrix.dtypes or COMMON
    ]
    return Trace(program=file, calls=tuple(calls))


def _line_naming(pattern: str, lines: list[str]) -> int:
    before_a_comment = re.compile(rf"[^#]*(?<![\w.]){re.escape(pattern)}(?![\w.])")
    for number, line in enumerate(lines, 1):
        if before_a_comment.match(line) and "description" not in line:
            return number
    return 1
