"""Rewrites the tests that end a program unless it has CUDA, so that the run can go on past them.

It runs before torch is imported.
"""

import ast
import re

from opcheck.core.syntax_tree import blocks_in
from opcheck.tracer.rewriting import call_of, placed_like

GOES_ON = "_opcheck_goes_on"  # it gets a failed test's source and line, and returns whether the run goes on
ASKS_FOR_CUDA = re.compile(r"\bcuda\b|\bis_cuda\b")
MAY_HAVE_A_DEMAND = re.compile(r"\bassert\b(.*\n){0,2}.*cuda|\bif\b.*cuda(.*\n){1,8}?\s*(raise\b|(sys\.)?exit\()")
_NEGATIONS = (ast.Not, ast.NotEq, ast.NotIn)
_EXITS = ("exit", "quit", "sys.exit")


def rewrite(parent: ast.AST) -> bool:
    """Change the tests in place. Return whether there were any."""
    has_changed = False
    for block in blocks_in(parent):
        for statement in block:
            has_changed |= rewrite(statement)
            if isinstance(statement, ast.Assert | ast.If) and ASKS_FOR_CUDA.search(ast.unparse(statement.test)):
                has_changed |= _rewrite_test(statement)
    return has_changed


def _rewrite_test(statement: ast.Assert | ast.If) -> bool:
    test = statement.test
    is_negated = any(isinstance(node, _NEGATIONS) for node in ast.walk(test))
    if isinstance(statement, ast.Assert):
        is_a_demand = not is_negated
        new_test = ast.BoolOp(ast.Or(), [test, _goes_on(test, statement)])
    elif is_negated:
        is_a_demand = _ends_the_program(statement.body)
        new_test = ast.BoolOp(ast.And(), [test, ast.UnaryOp(ast.Not(), _goes_on(test, statement.body[-1]))])
    else:
        is_a_demand = _ends_the_program(statement.orelse)
        new_test = ast.BoolOp(ast.Or(), [test, _goes_on(test, (statement.orelse or statement.body)[-1])])
    if is_a_demand:
        statement.test = placed_like(new_test, test)
    return is_a_demand


def _goes_on(test: ast.expr, ending: ast.stmt) -> ast.expr:
    return call_of(GOES_ON, ast.Constant(ast.unparse(test)), ast.Constant(ending.lineno))


def _ends_the_program(block: list[ast.stmt]) -> bool:
    match block:
        case [*_, ast.Raise() as ending]:
            return "Skip" not in ast.unparse(ending)  # a test that skips itself
        case [*_, ast.Expr(ast.Call(function))]:
            return ast.unparse(function) in _EXITS
    return False
