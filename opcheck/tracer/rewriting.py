"""Helpers for the rewrites that the tracer makes in memory."""

import ast
from typing import TypeVar

Node = TypeVar("Node", bound=ast.AST)


def placed_like(new: Node, old: ast.stmt | ast.expr) -> Node:
    """Return a new node. Each part of it that has no position gets the first line of the old one."""
    for part in ast.walk(new):
        if isinstance(part, ast.stmt | ast.expr | ast.arg | ast.keyword) and not hasattr(part, "lineno"):
            part.lineno = part.end_lineno = old.lineno
            part.col_offset = part.end_col_offset = old.col_offset
    return new


def call_of(function: str, *arguments: ast.expr) -> ast.Call:
    """Return the call of a function that the tracer has put among Python's built-in names."""
    return ast.Call(ast.Name(function, ast.Load()), list(arguments), [])
