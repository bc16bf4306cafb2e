"""Rewrites a file's loops so that they can be cut. Only the run shows which of them hold steps."""

import ast
import re
from collections.abc import Iterator

from opcheck.core.syntax_tree import blocks_in
from opcheck.tracer.rewriting import call_of, placed_like

# The modules in which libraries have their loops of training, sampling and generation
RUNS_STEPS = re.compile(r"^(?!torch\.).*\.(trainer|\w*loops?|runner|learner|pipeline_\w+|generation\.utils)$")
FOR_LOOP = "_opcheck_for"
WHILE_LOOP = "_opcheck_while"
_TURN = "_opcheck_turn"
_COMPILES_BYTECODE = re.compile(r"jit|vectorize|kernel|numba")  # a decorator, which could not compile the new code
_COMPARISONS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq)
_OWN_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)


def rewrite(tree: ast.Module, file: str) -> bool:
    """Change the loops in place. Return whether there were any."""
    return _rewrite_inside(tree, file, None)


def _rewrite_inside(parent: ast.AST, file: str, outer_loop: ast.stmt | None) -> bool:
    has_changed = False
    for block in blocks_in(parent):
        for position, statement in enumerate(block):
            decorators = getattr(statement, "decorator_list", ())
            if any(_COMPILES_BYTECODE.search(ast.unparse(decorator)) for decorator in decorators):
                continue
            is_loop = isinstance(statement, ast.For | ast.While)
            has_changed |= _rewrite_inside(statement, file, statement if is_loop else outer_loop)
            if isinstance(statement, ast.For | ast.While) and _may_hold_steps(statement):
                block[position] = _rewritten_loop(statement, file, _only_accumulates(statement, outer_loop))
                has_changed = True
    return has_changed


def _rewritten_loop(loop: ast.For | ast.While, file: str, only_accumulates: bool) -> ast.stmt:
    site: list[ast.expr] = [ast.Constant(file), ast.Constant(loop.lineno), ast.Constant(only_accumulates)]
    if isinstance(loop, ast.While):
        return _as_a_for_loop(loop, site)
    source = loop.iter
    if isinstance(source, ast.Call) and ast.unparse(source.func) == "enumerate" and source.args:
        if not isinstance(source.args[0], ast.Starred):
            source.args[0] = placed_like(call_of(FOR_LOOP, *site, source.args[0]), loop)
    else:
        loop.iter = placed_like(call_of(FOR_LOOP, *site, source), loop)
    return loop


def _as_a_for_loop(loop: ast.While, site: list[ast.expr]) -> ast.stmt:
    """Return a `for` loop that does the same, and whose counter can jump to the last turn."""
    body: list[ast.stmt] = [ast.If(ast.UnaryOp(ast.Not(), loop.test), [ast.Break()], []), *loop.body]
    counted = _counter_and_limit(loop)
    if counted:
        counter, limit = map(ast.unparse, counted)
        jump = ast.parse(f"if {_TURN}.wants_to_jump: {counter} = {_TURN}.jump({counter}, lambda: {limit})").body[0]
        for node in ast.walk(jump):
            vars(node).pop("lineno", None)
        body.insert(0, jump)
    turns = call_of(WHILE_LOOP, *site, ast.Constant(counted is not None))
    return placed_like(ast.For(ast.Name(_TURN, ast.Store()), turns, body, []), loop)


def _may_hold_steps(loop: ast.For | ast.While) -> bool:
    """A generator's loop is left alone, since its reader may count on more items."""
    if isinstance(loop, ast.While) and loop.orelse:
        return False
    kinds = set(map(type, _nodes_in(loop)))
    return ast.Call in kinds and kinds.isdisjoint((ast.Yield, ast.YieldFrom, ast.Await))


def _only_accumulates(loop: ast.stmt, outer_loop: ast.stmt | None) -> bool:
    """Return whether the optimizer's step stands after a loop, and not in it."""
    if outer_loop is None or any(_step_lines(loop)):
        return False
    return any(line > loop.lineno for line in _step_lines(outer_loop))


def _step_lines(loop: ast.stmt) -> Iterator[int]:
    """Yield the lines that call `step` on something that is not a scheduler."""
    for node in _nodes_in(loop):
        if isinstance(node, ast.Attribute) and node.attr == "step" and "sched" not in ast.unparse(node).lower():
            yield node.lineno


def _counter_and_limit(loop: ast.While) -> tuple[ast.expr, ast.expr] | None:
    """Return the variable that counts a loop's turns, and the value at which the loop ends."""
    nodes = list(_nodes_in(loop))
    counters = {ast.unparse(node.target) for node in nodes if _counts_up(node) and isinstance(node, ast.AugAssign)}
    exits = [node.test for node in nodes if isinstance(node, ast.If) and isinstance(node.body[-1], ast.Break)]
    for test in (loop.test, *exits):
        for comparison in ast.walk(test):
            match comparison:
                case ast.Compare(left, [operator], [right]) if isinstance(operator, _COMPARISONS):
                    for counter, limit in ((left, right), (right, left)):
                        if ast.unparse(counter) in counters and _is_plain(limit):
                            return counter, limit
    return None


def _counts_up(node: ast.AST) -> bool:
    return isinstance(node, ast.AugAssign) and isinstance(node.op, ast.Add) and ast.unparse(node.value) == "1"


def _is_plain(value: ast.expr) -> bool:
    """Return whether computing a value once more changes nothing."""
    return not any(isinstance(node, ast.Call | ast.NamedExpr) for node in ast.walk(value))


def _nodes_in(parent: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(parent):
        if not isinstance(child, _OWN_SCOPES):
            yield child
            yield from _nodes_in(child)
