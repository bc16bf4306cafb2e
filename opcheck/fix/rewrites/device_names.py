"""`"cuda"` and `f"cuda:{rank}"`, where they name a device."""

import re
from collections.abc import Iterator
from typing import Any

import libcst as cst

from opcheck.fix.cuda_only import guards_cuda_alone
from opcheck.fix.edits import Edit
from opcheck.fix.rewrites import Rewrite
from opcheck.fix.source import PythonFile, text_of
from opcheck.fix.strings import Purpose, has_purpose, is_tested

_NAME = re.compile(r"cuda(:(\d+|%[dis]|\{\w*\})?)?")
_DEVICE = Purpose(
    names=re.compile(r"(\w*_)?(device|dev)(_?(type|str|name|id|map))?\d?|map_location|loc", re.IGNORECASE),
    takes_it_first=re.compile(
        r"to|to_empty|device|autocast|GradScaler|Generator|set_device|set_default_device|init_device_mesh|DeviceMesh"
        r"|get_device_module|is_autocast_enabled|get_autocast_dtype"
    ),
    expressions=re.compile(r"(?<![a-z])(device|dev)(_type|_str)?(\.type|\.lower\(\)|['\"]?[\])])*$", re.IGNORECASE),
)


def _edits(source: PythonFile) -> Iterator[Edit]:
    plain = [node for node in source.nodes(cst.SimpleString) if _NAME.fullmatch(text_of(node))]
    formatted = [node for node in source.nodes(cst.FormattedString) if _starts_as_a_device(node)]
    for node in (*plain, *formatted):
        is_a_test = is_tested(source, node)
        is_kept = source.knows_of_an_npu(node) or guards_cuda_alone(source, node) or _asks_which(source, node)
        if (has_purpose(source, node, _DEVICE) or _is_chosen_as_a_device(source, node)) and not is_kept:
            yield source.replacing(node, lambda old: _neutral(source, old), "DEVICE_TYPE", is_a_test=is_a_test)


def _starts_as_a_device(node: cst.FormattedString) -> bool:
    return bool(node.parts) and bool(_NAME.fullmatch(getattr(node.parts[0], "value", "")))


def _is_chosen_as_a_device(source: PythonFile, node: cst.CSTNode) -> bool:
    """Return whether a variable gets it in place of "cpu" where CUDA is there, or a device picks it from a table."""
    parent = source.parent(node)
    holder = source.parent(parent)
    if isinstance(parent, cst.IfExp) and isinstance(holder, cst.Assign | cst.Return):
        return text_of(parent.orelse) == "cpu" and source.code(parent.test).endswith("cuda.is_available()")
    lookup = source.parent(holder) if isinstance(parent, cst.DictElement) and parent.key is node else None
    return isinstance(lookup, cst.Subscript) and bool(_DEVICE.expressions.search(source.code(lookup.slice[0])))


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
