"""Tells from where a string stands what it is for. A word that only looks like a device's name must stay."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import libcst as cst

from opcheck.fix.source import PythonFile, last_name, text_of

_JOINS = (cst.BooleanOperation, cst.Element, cst.Tuple, cst.List, cst.Set)


class Purpose(NamedTuple):
    """The places in which a string has one purpose."""

    names: re.Pattern[str]  # of variables, parameters, keys and options that hold one
    takes_it_first: re.Pattern[str]  # the last names of functions
    expressions: re.Pattern[str]  # that give one, so that a string which is compared with them is one too


def has_purpose(source: PythonFile, node: cst.CSTNode, purpose: Purpose, follows: bool = True) -> bool:
    """Return whether the value of an expression is used as a thing of this purpose."""
    node = _whole(source, node)
    parent = source.parent(node)
    if isinstance(parent, cst.Arg) and isinstance(call := source.parent(parent), cst.Call):
        return _is_such_an_argument(source, parent, call, purpose)
    if isinstance(parent, cst.DictElement):
        is_named = purpose.names.fullmatch(text_of(parent.key))
        return parent.value is node and bool(is_named or has_purpose(source, source.parent(parent), purpose, False))
    if isinstance(parent, cst.Comparison | cst.ComparisonTarget):
        comparison = parent if isinstance(parent, cst.Comparison) else source.parent(parent)
        sides = (comparison.left, *(one.comparator for one in comparison.comparisons))
        return any(side is not node and purpose.expressions.search(source.code(side)) for side in sides)
    holders = list(_holders(parent, node))
    if any(purpose.names.fullmatch(last_name(holder)) for holder in holders):
        return True
    reads = [read for one in holders if follows and isinstance(one, cst.Name) for read in source.uses_of(one)]
    return any(has_purpose(source, read, purpose, follows=False) and not is_tested(source, read) for read in reads)


def is_tested(source: PythonFile, node: cst.CSTNode) -> bool:
    """Return whether a string is compared with something."""
    parent = source.parent(_whole(source, node))
    is_a_prefix = (
        isinstance(parent, cst.Arg) and last_name(getattr(source.parent(parent), "func", None)) == "startswith"
    )
    return is_a_prefix or isinstance(parent, cst.Comparison | cst.ComparisonTarget)


def _whole(source: PythonFile, node: Any) -> Any:
    """Return the expression whose value this string may be, or may begin."""
    while True:
        parent = source.parent(node)
        is_a_choice = isinstance(parent, cst.IfExp) and parent.test is not node
        if (
            is_a_choice
            or isinstance(parent, _JOINS)
            or (isinstance(parent, cst.BinaryOperation) and parent.left is node)
        ):
            node = parent
        elif last_name(parent) == "format" and isinstance(parent, cst.Attribute) and source.call_of(parent):
            node = source.call_of(parent)
        else:
            return node


def _holders(parent: Any, node: cst.CSTNode) -> Iterator[cst.CSTNode]:
    if isinstance(parent, cst.Assign):
        yield from (target.target for target in parent.targets)
    elif isinstance(parent, cst.AnnAssign | cst.NamedExpr) and parent.value is node:
        yield parent.target
    elif isinstance(parent, cst.Param) and parent.default is node:
        yield parent.name


def _is_such_an_argument(source: PythonFile, argument: cst.Arg, call: cst.Call, purpose: Purpose) -> bool:
    function, keyword = last_name(call.func), last_name(argument.keyword)
    labels = (text_of(one.value).lstrip("-").replace("-", "_") for one in call.args if not one.keyword)
    if keyword in ("default", "choices") or (function in ("get", "getattr", "pop") and argument is not call.args[0]):
        is_named = any(map(purpose.names.fullmatch, labels))
        return is_named or (function in ("field", "Field") and has_purpose(source, call, purpose, follows=False))
    if keyword:
        return bool(purpose.names.fullmatch(keyword))
    if function == "startswith" and isinstance(call.func, cst.Attribute):
        return bool(purpose.expressions.search(source.code(call.func.value)))
    is_second = function == "load" and source.imported_as(call.func) == "torch.load" and argument is not call.args[0]
    is_first = argument is call.args[0] and purpose.takes_it_first.fullmatch(function)
    return bool(is_first or (is_second and purpose.names.fullmatch("map_location")))
