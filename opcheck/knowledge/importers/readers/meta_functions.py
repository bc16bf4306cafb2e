"""Reads the vendor's meta functions into expressions: what each refuses, and the shapes of its results.

A function is followed statement by statement, with each name standing for an expression over the arguments. What
cannot be followed becomes unknown, and so does all that depends on it.
"""

import ast
import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from opcheck.core.dtypes import DTYPES, SPELLINGS
from opcheck.core.expressions import FUNCTIONS, is_expression, parsed

FILE = "op_plugin/python/meta/_meta_registrations.py"
_UNKNOWN = ast.Name("unknown")
_TRUE = ast.Constant(True)
_LARGEST = 400  # nodes in one expression
_DEEPEST = 3  # helpers that call helpers
_Names = dict[str, ast.expr]


class Check(NamedTuple):
    is_broken: str  # an expression
    needs: str  # the last part of it, as what must hold
    line: int


@dataclass
class Reading:
    """What one meta function says."""

    checks: list[Check] = field(default_factory=list)
    unread: int = 0  # checks
    results: str = ""  # an expression, if they could be read


class MetaFunctions:
    def __init__(self, source: str) -> None:
        tree = ast.parse(source)
        functions = [node for node in tree.body if isinstance(node, ast.FunctionDef)]
        self._helpers = {node.name: node for node in functions}
        self._by_operator = {name: node for node in functions for name in _operators_of(node)}
        assignments = (node for node in tree.body if isinstance(node, ast.Assign))
        self._constants: _Names = {
            ast.unparse(node.targets[0]): node.value for node in assignments if isinstance(node.value, ast.Constant)
        }

    def read(self, operator: str, parameters: Sequence[str]) -> Reading | None:
        """Return what an operator's meta function says, in terms of the parameters of its schema."""
        if (function := self._by_operator.get(operator)) is None:
            return None
        names: _Names = {
            argument.arg: ast.Name(name) for argument, name in zip(function.args.args, parameters, strict=False)
        }
        names |= {
            argument.arg: ast.Name(argument.arg) for argument in _parameters_of(function) if argument.arg in parameters
        }
        walk = _Walk(self._helpers, self._constants, parameters)
        walk.reading.results = walk.text_of(walk.call(function, names, _TRUE))
        return walk.reading


def _operators_of(function: ast.FunctionDef) -> Iterator[str]:
    parts = (part for decorator in function.decorator_list for part in ast.walk(decorator))
    return (part.value for part in parts if isinstance(part, ast.Constant) and isinstance(part.value, str))


def _parameters_of(function: ast.FunctionDef) -> list[ast.arg]:
    return [*function.args.args, *function.args.kwonlyargs]


def _both(first: ast.expr, second: ast.expr) -> ast.expr:
    if first is _TRUE:
        return second
    return ast.BoolOp(ast.And(), [first, second])


def _negated(test: ast.expr) -> ast.expr:
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return test.operand
    return ast.UnaryOp(ast.Not(), test)


def _call(name: str, *arguments: ast.expr) -> ast.expr:
    return ast.Call(ast.Name(name), list(arguments), [])


def _contains(statements: Sequence[ast.stmt], kinds: Any) -> bool:
    return any(isinstance(node, kinds) for statement in statements for node in ast.walk(statement))


class _Walk:
    def __init__(self, helpers: dict[str, ast.FunctionDef], constants: _Names, parameters: Sequence[str]) -> None:
        self._helpers = helpers
        self._constants = constants
        self._known = {*parameters, *FUNCTIONS, "each"}
        self._depth = 0
        self.reading = Reading()

    def text_of(self, tree: ast.expr) -> str:
        """Return an expression as text, or nothing if a part of it is unknown."""
        is_known = is_expression(tree) and all(
            node.id in self._known for node in ast.walk(tree) if isinstance(node, ast.Name)
        )
        return ast.unparse(tree) if is_known else ""

    def call(self, function: ast.FunctionDef, given: _Names, path: ast.expr) -> ast.expr:
        """Return what a function returns. `path` is the condition under which it runs."""
        if self._depth == _DEEPEST:
            return _UNKNOWN
        signature = function.args
        defaults = [
            *zip(signature.args[::-1], signature.defaults[::-1], strict=False),
            *zip(signature.kwonlyargs, signature.kw_defaults, strict=True),
        ]
        names = {parameter.arg: self._inlined(value, {}, path) for parameter, value in defaults if value}
        self._depth += 1
        result = self._run(function.body, names | given, path)
        self._depth -= 1
        return result or ast.Constant(None)

    def _run(self, statements: Sequence[ast.stmt], names: _Names, path: ast.expr) -> ast.expr | None:
        """Follow statements, and return what they return, if they do."""
        for index, statement in enumerate(statements):
            match statement:
                case ast.Return(value=value):
                    if value:
                        return self._inlined(value, names, path)
                    return ast.Constant(None)
                case ast.If(test=test, body=[ast.Raise(), *_], orelse=otherwise):
                    self._require(_negated(self._inlined(test, names, path)), path, statement.lineno)
                    return self._run([*otherwise, *statements[index + 1 :]], names, path)
                case ast.If(test=test, body=body, orelse=otherwise):
                    test = self._inlined(test, names, path)
                    other_names = dict(names)
                    rest = statements[index + 1 :] if _contains([statement], ast.Return) else []
                    first = self._run([*body, *rest], names, _both(path, test))
                    second = self._run([*otherwise, *rest], other_names, _both(path, _negated(test)))
                    if first or second:
                        return _limited(ast.IfExp(test, first or ast.Constant(None), second or ast.Constant(None)))
                    for name in {*names, *other_names}:
                        if (bound := names.get(name)) is not (other := other_names.get(name)):
                            names[name] = _limited(
                                ast.IfExp(test, bound or ast.Constant(None), other or ast.Constant(None))
                            )
                case ast.Raise():
                    self._require(ast.Constant(False), path, statement.lineno)
                case _ if _contains([statement], ast.Return) and not isinstance(statement, ast.FunctionDef):
                    return _UNKNOWN
                case _:
                    self._step(statement, names, path)
        return None

    def _step(self, statement: ast.stmt, names: _Names, path: ast.expr) -> None:
        match statement:
            case ast.Expr(value=ast.Call(func=ast.Attribute(attr="_check"), args=[test, *_])) | ast.Assert(test=test):
                self._require(self._inlined(test, names, path), path, statement.lineno)
            case ast.Assign(targets=[ast.Name(id=name)], value=value):
                names[name] = self._inlined(value, names, path)
            case ast.Assign(targets=[ast.Tuple(elts=targets)], value=value):
                whole = self._inlined(value, names, path)
                for position, target in enumerate(targets):
                    names[ast.unparse(target)] = (
                        whole.elts[position]
                        if isinstance(whole, ast.Tuple)
                        else ast.Subscript(whole, ast.Constant(position))
                    )
            case ast.Assign(targets=[ast.Subscript(value=ast.Name(id=name) as owner, slice=index)], value=value):
                names[name] = self._inlined(_call("replaced", owner, index, value), names, path)
            case ast.AugAssign(target=target, op=op, value=value):
                self._step(ast.Assign([target], ast.BinOp(target, op, value)), names, path)
            case ast.Expr(value=ast.Call(func=ast.Name()) as call):
                self._inlined(call, names, path)  # a helper that checks
            case _ if appended := _appended(statement):
                name, items = appended
                names[name] = self._inlined(ast.BinOp(ast.Name(name), ast.Add(), items), names, path)
            case _:
                self.reading.unread += ast.unparse(statement).count("._check(") + ast.unparse(statement).count("raise ")
                names.update(dict.fromkeys(_changed_by(statement), _UNKNOWN))

    def _require(self, test: ast.expr, path: ast.expr, line: int) -> None:
        is_refusal = isinstance(test, ast.Constant) and not test.value
        is_broken = self.text_of(path if is_refusal else _both(path, _negated(test)))
        if is_broken and not (is_refusal and path is _TRUE):
            self.reading.checks.append(Check(is_broken, "" if is_refusal else ast.unparse(test), line))
        else:
            self.reading.unread += 1

    def _inlined(self, tree: ast.expr, names: _Names, path: ast.expr) -> ast.expr:
        """Return an expression over the arguments alone, in the words that `evaluate` knows."""
        walk = self

        class Inliner(ast.NodeTransformer):
            def visit_Name(self, node: ast.Name) -> ast.expr:
                is_own = node.id in FUNCTIONS or node.id in ("each", "torch", "math", "tuple", *walk._helpers)
                return names.get(node.id) or walk._constants.get(node.id) or (node if is_own else _UNKNOWN)

            def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
                owner = self.visit(node.value)
                name = SPELLINGS.get(node.attr, node.attr)
                if ast.unparse(owner) == "torch" and name in DTYPES:
                    return _call("dtype", ast.Constant(name))
                if node.attr == "ndim":
                    return _call("rank", owner)
                return ast.Attribute(owner, node.attr)

            def visit_Call(self, node: ast.Call) -> ast.expr:
                given = [self.visit(argument) for argument in node.args]
                options = {keyword.arg or "": self.visit(keyword.value) for keyword in node.keywords}
                is_plain = isinstance(node.func, ast.Name)
                if helper := is_plain and walk._helpers.get(ast.unparse(node.func)):
                    positional = dict(zip((parameter.arg for parameter in helper.args.args), given, strict=False))
                    return walk.call(helper, positional | options, path)
                return _plain_call(node.func if is_plain else self.visit(node.func), given, options)

        return _limited(Inliner().visit(copy.deepcopy(tree)))


def _plain_call(function: ast.expr, given: list[ast.expr], options: _Names) -> ast.expr:
    """Return a call of torch or of a tensor's method as one of an expression's own functions."""
    owner, name = (
        (function.value, function.attr) if isinstance(function, ast.Attribute) else (None, ast.unparse(function))
    )
    shape = given[0] if len(given) == 1 else ast.List(list(given))
    if owner is None:
        if options:
            return _UNKNOWN
        return _call("list" if name == "tuple" else name, *given)
    if name in ("empty_like", "zeros_like") and given:
        return _call("tensor", ast.Attribute(given[0], "shape"), options.get("dtype", ast.Attribute(given[0], "dtype")))
    if name in ("empty", "zeros", "new_empty"):
        usual = ast.Attribute(owner, "dtype") if name == "new_empty" else parsed("dtype('float32')")
        return _call("tensor", shape, options.get("dtype", usual))
    if name == "size":
        if given:
            return ast.Subscript(ast.Attribute(owner, "shape"), given[0])
        return ast.Attribute(owner, "shape")
    methods = {"dim": "rank", "numel": "elements", "upper": "upper"}
    if name in methods:
        return _call(methods[name], owner)
    if name == "ceil":
        return _call(name, *given)
    return _UNKNOWN


def _appended(statement: ast.stmt) -> tuple[str, ast.expr] | None:
    """Return the list that a statement only adds to, and the items that it adds."""
    match statement:
        case ast.Expr(value=ast.Call(func=ast.Attribute(value=ast.Name(id=name), attr="append"), args=[item])):
            return name, ast.List([item])
        case ast.If(test=test, body=[first], orelse=[second]):
            match _appended(first), _appended(second):
                case (name, ast.List(elts=[one])), (other_name, ast.List(elts=[other])) if name == other_name:
                    return name, ast.List([ast.IfExp(test, one, other)])
        case ast.For(target=ast.Name(id=counter), iter=items, body=[only], orelse=[]):
            match _appended(only):
                case name, ast.List(elts=[item]):
                    for node in ast.walk(item := copy.deepcopy(item)):
                        if isinstance(node, ast.Name) and node.id == counter:
                            node.id = "each"
                    return name, ast.ListComp(item, [ast.comprehension(ast.Name("each"), items, [], 0)])
    return None


def _changed_by(statement: ast.stmt) -> Iterator[str]:
    for node in ast.walk(statement):
        match node:
            case (
                ast.Name(id=name, ctx=ast.Store()) | ast.Subscript(value=ast.Name(id=name), ctx=ast.Store() | ast.Del())
            ):
                yield name
            case ast.Call(func=ast.Attribute(value=ast.Name(id=name), attr="append" | "extend" | "pop" | "insert")):
                yield name


def _limited(tree: ast.expr) -> ast.expr:
    if sum(1 for _ in ast.walk(tree)) <= _LARGEST:
        return tree
    return _UNKNOWN
