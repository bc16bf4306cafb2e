"""Rewrites the syntax of later Pythons as that of Python 3.10. Each name and each line number stays."""

from collections.abc import Iterator
from typing import Any

import libcst as cst

_code_of = cst.Module([]).code_for_node


def in_older_syntax(source: str | bytes) -> str | None:
    """Return source that reads the same to a scan, or None if it is no Python at all."""
    try:
        return cst.parse_module(source).visit(_Older()).code
    except (cst.ParserSyntaxError, cst.CSTValidationError):
        return None


def _lines_like(node: cst.CSTNode | None) -> cst.SimpleWhitespace:
    return cst.SimpleWhitespace("\\\n" * _code_of(node).count("\n") if node else "")


def _parts_of(string: Any) -> Iterator[Any]:
    if isinstance(string, cst.ConcatenatedString):
        yield from (*_parts_of(string.left), *_parts_of(string.right))
    else:
        yield from getattr(string, "parts", ())


class _Older(cst.CSTTransformer):
    def on_visit(self, node: cst.CSTNode) -> bool:
        return not isinstance(node, cst.BaseString)

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
        node = updated_node
        match node:
            case cst.BaseString() if parts := list(_parts_of(node)):
                start = getattr(parts[0], "value", "")
                values = "".join(
                    f"({_code_of(part.expression.visit(self))})," for part in parts if hasattr(part, "expression")
                )
                lines = "\n" * (_code_of(node).count("\n") - values.count("\n"))
                return cst.parse_expression(f"({start!r} + str(({values})){lines})")
            case cst.FunctionDef() | cst.ClassDef() if node.type_parameters:
                lines_kept = _lines_like(node.type_parameters)
                return node.with_changes(type_parameters=None, whitespace_after_name=lines_kept)
            case cst.TypeAlias():
                target = cst.AssignTarget(node.name, _lines_like(node.type_parameters))
                return cst.Assign([target], node.value, node.semicolon)
            case cst.TryStar():
                handlers = [
                    cst.ExceptHandler(handler.body, handler.type, handler.name, handler.leading_lines)
                    for handler in node.handlers
                ]
                return self._with_brackets(
                    cst.Try(node.body, handlers, node.orelse, node.finalbody, node.leading_lines)
                )
            case cst.Try():
                return self._with_brackets(node)
            case cst.LazyImport():
                return cst.Import(node.names, node.semicolon)
            case cst.LazyImportFrom():
                return cst.ImportFrom(node.module, node.names, node.relative, node.lpar, node.rpar, node.semicolon)
            case cst.Index():
                return node.with_changes(star=None, whitespace_after_star=None)
            case cst.Annotation(annotation=cst.StarredElement(value=value)):
                return node.with_changes(annotation=value)
            case cst.ListComp(elt=cst.StarredElement()) | cst.SetComp(elt=cst.StarredElement()):
                return node.with_changes(elt=node.elt.value)  # type: ignore[attr-defined]
            case cst.GeneratorExp(elt=cst.StarredElement(value=value)):
                return node.with_changes(elt=value)
            case cst.StarredDictComp():
                return cst.SetComp(node.value, node.for_in, node.lbrace, node.rbrace)
        return node

    @staticmethod
    def _with_brackets(statement: cst.Try) -> cst.Try:
        """Return a `try` in which each list of errors has its brackets."""
        brackets = {"lpar": [cst.LeftParen()], "rpar": [cst.RightParen()]}
        handlers = [
            handler.with_changes(type=handler.type.with_changes(**brackets))
            if isinstance(handler.type, cst.Tuple) and not handler.type.lpar
            else handler
            for handler in statement.handlers
        ]
        return statement.with_changes(handlers=handlers)
