"""Tells whether a program computes with an answer that is None on an NPU, such as CUDA's version."""

import ast

from opcheck.source.tree import SourceFile, last_name

_ORDERS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)
_PARSERS = ("float", "int", "parse", "Version", "LooseVersion")


def is_computed_with(file: SourceFile, node: ast.AST) -> bool:
    """Return whether None in this expression's place would raise an error."""
    match file.parent(node):
        case ast.Compare(ops=operators):
            return any(isinstance(operator, _ORDERS) for operator in operators)
        case ast.Call(func=function):
            return last_name(function) in _PARSERS
        case ast.Assign(targets=[ast.Tuple(), *_]) | ast.Attribute() | ast.Subscript() | ast.BinOp():
            return True
    return False


def is_version_tested_first(file: SourceFile, node: ast.AST) -> bool:
    """Return whether the code asks for a version of CUDA before it uses one."""
    path = [node, *file.ancestors(node)]
    tests: list[ast.expr] = []
    for ancestor in path:
        if isinstance(ancestor, ast.BoolOp):
            tests.append(ancestor.values[0])
        elif isinstance(ancestor, ast.If | ast.IfExp):
            tests.append(ancestor.test)
    return any("version.cuda" in ast.unparse(test) for test in tests if test not in path)
