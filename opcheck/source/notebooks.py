"""Reads a notebook's cell as IPython would: its Python, without magics and shell lines, and what it installs."""

import ast
import re
from collections.abc import Iterator

from opcheck.source.syntax import parsed

_CELL_MAGIC = re.compile(r"\s*%%.*")
_HOLDS_PYTHON = re.compile(r"\s*%%(time|timeit|capture|prun|debug|python3?|(writefile|file)\b.*\.py\W*$)(\s|$)")
_WITHOUT_A_MARK = (
    "pip|conda|mamba|uv|cd|ls|ll|pwd|cat|mkdir|rm|rmdir|cp|mv|env|set_env|run|time|timeit|load_ext|matplotlib"
)
# A line that IPython takes for itself, with those that a backslash joins to it.
_NOT_PYTHON = re.compile(
    rf"^([ \t]*)(?:(?:[\w, ]+= *)?(?:!(?!=)|%[A-Za-z%])|\?|[\w.*]+\?+[ \t]*$|(?:{_WITHOUT_A_MARK}) +[^\s=(,+*\[])"
    r"(?:.*\\\r?\n)*.*",
    re.MULTILINE,
)
_INSTALLS = re.compile(r"^[^#\n]*?\b(?:pip3?|conda|mamba) +install +((?:.*\\\r?\n)*[^#\n]*)", re.MULTILINE)


def python_in(cell: str) -> ast.Module:
    """Return the syntax tree of a cell's Python, with the cell's own line numbers."""
    if magic := _CELL_MAGIC.match(cell):
        if not _HOLDS_PYTHON.match(magic[0]):
            return ast.parse("")
        cell = "\n" * magic[0].count("\n") + cell[magic.end() :]
    try:
        return ast.parse(cell)
    except SyntaxError:
        return parsed(_dedented(_NOT_PYTHON.sub(lambda line: f"{line[1]}pass" + "\n" * line[0].count("\n"), cell)))


def _dedented(cell: str) -> str:
    """IPython takes the first line's indent off every line."""
    indent = re.match(r"(?:[ \t]*\r?\n)*([ \t]*)", cell)
    return re.sub(rf"(?m)^{indent[1]}", "", cell) if indent else cell


def installed_by(cell: str) -> Iterator[tuple[int, str]]:
    """Yield each word after a cell's `pip install`, with its line."""
    for command in _INSTALLS.finditer(cell):
        line = cell.count("\n", 0, command.start()) + 1
        yield from ((line, word) for word in command[1].split())
