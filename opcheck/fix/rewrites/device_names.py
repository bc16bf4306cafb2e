"""`"cuda"` and `f"cuda:{rank}"`, where they name a device."""

from collections.abc import Iterator
from typing import Any

import libcst as cst

from opcheck.fix.edits import Edit
from opcheck.fix.python_file import PythonFile, text_of
from opcheck.fix.rewrites import Rewrite
from opcheck.source.uses import UseKind


def _edits(source: PythonFile) -> Iterator[Edit]:
    for use, node in source.uses_to_port(UseKind.DEVICE_NAME):
        if not _asks_which(source, node):
            yield source.replacing(node, lambda old: _neutral(source, old), "DEVICE_TYPE", is_a_test=use.is_a_test)


def _asks_which(source: PythonFile, node: cst.CSTNode) -> bool:
    """Return whether a string is compared with the name that an earlier patch has defined."""
    comparison = source.around(node, cst.Comparison)
    return comparison is not None and source.code(comparison.left) == source.name_for("DEVICE_TYPE")


def _neutral(source: PythonFile, old: Any) -> str:
    name = source.name_for("DEVICE_TYPE")
    if isinstance(old, cst.FormattedString):
        return source.code(old).replace("cuda", f"{{{name}}}", 1)
    rest = text_of(old).removeprefix("cuda").replace("{", "{{").replace("}", "}}")
    return f"f{old.quote}{{{name}}}{rest}{old.quote}" if rest else name


REWRITE = Rewrite('"cuda" names whichever card is there', r"""["']cuda""", _edits)
