"""Loads one file of a project without the project's other files and packages. Its line numbers stay."""

import ast
import contextlib
import sys
import types
from pathlib import Path


def lift(file, **given):
    """Return a file as a module. A statement that fails, such as an import, is passed over."""
    path = Path(file).resolve()
    module = sys.modules[f"lifted_{path.stem}"] = types.ModuleType(f"lifted_{path.stem}")
    vars(module).update(given, __file__=str(path))
    flags = __import__("__future__").annotations.compiler_flag
    for statement in ast.parse(path.read_bytes()).body:
        with contextlib.suppress(Exception):
            exec(compile(ast.Module([statement], []), str(path), "exec", flags), vars(module))
    return module
