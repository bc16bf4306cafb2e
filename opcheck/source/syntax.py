"""Parses Python source, also where its syntax is newer than the Python that runs opcheck."""

import ast
import symtable
import warnings


def parse_with_this_python(source: str | bytes) -> ast.Module:
    """Return the syntax tree of source that this Python takes."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # such as a bad escape, which is not ours to report
        return ast.parse(source)


def parsed(source: str | bytes) -> ast.Module:
    """Return the syntax tree of source. Raise SyntaxError if no release of Python 3 would take it."""
    try:
        return parse_with_this_python(source)
    except SyntaxError:
        from opcheck.source.newer_syntax import in_older_syntax  # its parser is slow to import

        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            older = in_older_syntax(source)
        if older is None:
            raise
        return parse_with_this_python(older)


def check_syntax(source: bytes) -> None:
    """Raise what `parsed` would. It takes half the time, since it builds no tree."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            symtable.symtable(source, "", "exec")  # type: ignore[arg-type]
    except SyntaxError:
        parsed(source)
