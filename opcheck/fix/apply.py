"""Makes the edits of one file. All else in it stays as it was, to the byte."""

import re
from collections.abc import Sequence
from typing import Any

import libcst as cst
from libcst.codemod import CodemodContext
from libcst.codemod.visitors import RemoveImportsVisitor
from libcst.helpers import get_full_name_for_node

from opcheck.fix.definitions import DEFINITIONS, with_dependencies
from opcheck.fix.edits import Edit
from opcheck.fix.python_file import PythonFile

_SETS_THE_CARDS = re.compile(r"_VISIBLE_DEVICES")


def edited_script(content: bytes, edits: Sequence[Edit]) -> bytes:
    """Return a shell script with these edits."""
    changes = {edit.at: edit.change for edit in edits if isinstance(edit.at, range)}
    for index in sorted(changes, key=lambda span: -span.start):
        content = content[: index.start] + changes[index](None) + content[index.stop :]
    return content


def edited_python(source: PythonFile, edits: Sequence[Edit]) -> bytes:
    """Return a Python file with these edits, the definitions that they need, and no import that only they used."""
    module: cst.Module = source.module.visit(_Editor(edits))
    needs = {name for edit in edits for name in edit.needs}
    wanted = (name for name in with_dependencies(needs) if not source.has_definition(name, source.name_for(name)))
    position = _position_for(source, edits)
    code = list(map(source.definition, wanted))
    if needs and not any(map(_imports_torch, source.module.body[:position])):
        code.insert(0, "import torch")
    if code:
        module = _with_statements(module, position, code)
    return _without_imports(source, module, {name for edit in edits for name in edit.retires}).bytes


class _Editor(cst.CSTTransformer):
    def __init__(self, edits: Sequence[Edit]) -> None:
        super().__init__()
        self._changes = {edit.at: edit.change for edit in edits}

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
        if original_node in self._changes:
            return self._changes[original_node](updated_node)
        return updated_node


def _position_for(source: PythonFile, edits: Sequence[Edit]) -> int:
    """Return where definitions go: after the imports and the choice of cards, and before their first use."""
    first_use = min((edit.line for edit in edits if edit.needs), default=0)
    before = [statement for statement in source.module.body if source.lines(statement)[-1] < first_use]
    defined_by_fix = tuple(f"{prefix}{source.name_for(name)}" for name in DEFINITIONS for prefix in ("", "def "))
    position = int(source.module.get_docstring() is not None)
    for index, statement in enumerate(before, 1):
        code = source.code(statement.with_changes(leading_lines=()))
        is_simple = isinstance(statement, cst.SimpleStatementLine)
        if code.startswith(("import ", "from ", *defined_by_fix)) or (is_simple and _SETS_THE_CARDS.search(code)):
            position = index
    return position


def _imports_torch(statement: Any) -> bool:
    if not isinstance(statement, cst.SimpleStatementLine):
        return False
    imports = [part for part in statement.body if isinstance(part, cst.Import)]
    aliases = [alias for imported in imports for alias in imported.names]
    return any(not alias.asname and alias.evaluated_name.partition(".")[0] == "torch" for alias in aliases)


def _with_statements(module: cst.Module, position: int, code: list[str]) -> cst.Module:
    """The new code takes the file's own indent and line ends."""
    new: list[Any] = []
    for before, text in zip(["", *code], code, strict=False):
        is_a_function = text.startswith("def ") or before.startswith("def ")
        if is_a_function:
            gap = 2
        elif before == "import torch" or (not before and position):
            gap = 1
        else:
            gap = 0
        new.append(cst.parse_statement(text).with_changes(leading_lines=[cst.EmptyLine()] * gap))
    rest: list[Any] = list(module.body[position:])
    if rest:
        blank = next(
            (index for index, line in enumerate(rest[0].leading_lines) if line.comment), len(rest[0].leading_lines)
        )
        lacking = (2 if code[-1].startswith("def ") else 1) - blank
        rest[0] = rest[0].with_changes(leading_lines=[*[cst.EmptyLine()] * lacking, *rest[0].leading_lines])
    return module.with_changes(body=[*module.body[:position], *new, *rest])


def _without_imports(source: PythonFile, module: cst.Module, retired: set[str]) -> cst.Module:
    """Other files may import a name from a package's `__init__.py`, so that one keeps its imports."""
    if not retired or source.file.endswith("__init__.py"):
        return module
    context = CodemodContext()
    for alias in source.nodes(cst.ImportAlias):
        statement = source.parent(alias)
        name = alias.evaluated_name
        asname = alias.evaluated_alias
        if (asname or name.partition(".")[0]) not in retired - {"torch"}:
            continue
        if isinstance(statement, cst.Import):
            RemoveImportsVisitor.remove_unused_import(context, name, asname=asname)
        elif statement.module and not statement.relative:
            RemoveImportsVisitor.remove_unused_import(
                context, get_full_name_for_node(statement.module) or "", name, asname
            )
    return RemoveImportsVisitor(context).transform_module(module)
