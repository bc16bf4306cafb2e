"""`python notebook.py NOTEBOOK`: runs a notebook's cells in IPython, so that its magics work."""

import ast
import importlib
import json
import linecache
import os
import sys
from typing import Any

from opcheck.core.job import CELL_MARK
from opcheck.tracer.launch.process import prepare_cell, watch_cell


def main(path: str) -> None:
    with open(path, encoding="utf-8-sig") as file:
        cells = json.load(file)["cells"]
    path = os.path.abspath(path)
    os.chdir(os.path.dirname(path))  # as Jupyter does
    sys.path[0], sys.argv[:] = os.getcwd(), sys.argv[1:]
    importlib.import_module("torch")  # tracing replaces the hook for errors, and IPython must find that one
    report_error = sys.excepthook
    shell = _shell()
    for number, cell in enumerate(cells, 1):
        if cell["cell_type"] == "code":
            source = "".join(cell["source"])
            shell.compile.cell_file = f"{path}{CELL_MARK}{number}"
            shell.compile.cell_source = source
            result = shell.run_cell(source if source.lstrip().startswith("%%") else _keeping_lines(source))
            if error := result.error_before_exec or result.error_in_exec:
                if isinstance(error, SystemExit):
                    raise error
                report_error(type(error), error, error.__traceback__)
                sys.exit(1)


def _keeping_lines(source: str) -> str:
    """Return a cell whose first blank lines IPython will keep, so that line numbers stay right."""
    blank = source[: len(source) - len(source.lstrip())].count("\n")
    return "#\n" * blank + source.split("\n", blank)[-1]


def _shell() -> Any:
    interactive = importlib.import_module("IPython.core.interactiveshell")
    base: Any = importlib.import_module("IPython.core.compilerop").CachingCompiler

    class CellCompiler(base):  # type: ignore[misc]
        """Gives each cell's code the name of its notebook and cell. That holds inside `%%time` too."""

        cell_file = cell_source = ""

        def get_code_name(self, *_: Any, **__: Any) -> str:
            return self.cell_file

        def __call__(self, source: Any, filename: str, *args: Any, **kwargs: Any) -> Any:
            if filename.startswith(("<timed", "<magic")):
                ast.increment_lineno(source, int(self.cell_source.startswith("%%")))
                filename = self.cell_file
                linecache.cache[filename] = 0, None, self.cell_source.splitlines(keepends=True), filename
            if isinstance(source, ast.Module):
                prepare_cell(source, filename)
            code = super().__call__(source, filename, *args, **kwargs)
            watch_cell(code)
            return code

    settings = importlib.import_module("traitlets.config").Config({"HistoryManager": {"enabled": False}})
    shell = interactive.InteractiveShell.instance(config=settings, compiler_class=CellCompiler)
    shell.showtraceback = shell.showsyntaxerror = shell.enable_gui = lambda *_, **__: None
    return shell


if __name__ == "__main__":
    main(sys.argv[1])
