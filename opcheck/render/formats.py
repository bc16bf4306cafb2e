"""Finds the formats in `tables/` and `verdicts/`. A format is imported only when it is used."""

import importlib
import os
import pkgutil
from typing import Any, Literal, NamedTuple

Folder = Literal["tables", "verdicts"]
DEFAULT_FORMAT = "table"


class View(NamedTuple):
    """How much room a result has, and how much of it to show."""

    width: int = 120
    shows_all: bool = False  # every reason of a report, or every unknown call of a verdict
    is_verbose: bool = False  # a verdict may take more than one screen


def format_names(folder: Folder) -> tuple[str, ...]:
    """Return the names of a folder's formats, with the default first."""
    names = (module.name for module in pkgutil.iter_modules([os.path.join(os.path.dirname(__file__), folder)]))
    return tuple(sorted(names, key=lambda name: (name != DEFAULT_FORMAT, name)))


def render_as(folder: Folder, name: str, result: object, view: View) -> Any:
    """Return a result in one format: as text, or for the terminal as something that rich can print."""
    return importlib.import_module(f"{__package__}.{folder}.{name}").render(result, view)
