"""Each module here has one `REWRITE`: a kind of change that a port needs."""

import functools
import importlib
import pkgutil
from collections.abc import Callable, Iterable
from enum import Enum
from typing import Any, NamedTuple

from opcheck.fix.edits import Edit


class Safety(Enum):
    SAFE = "it keeps the program's results on CUDA"
    UNSAFE = "it can change numbers"
    FOR_SPEED = "it can change numbers, and the port does not need it"


class Rewrite(NamedTuple):
    says: str  # what it does
    hint: str  # a regular expression; a file that lacks it is not parsed for this rewrite
    edits: Callable[[Any], Iterable[Edit]]  # it is given a `PythonFile`, or for a shell script its text
    safety: Safety = Safety.SAFE
    reason: str = ""  # why it can change numbers
    is_for_shell: bool = False
    needs_a_finding: bool = False  # a file that has none is not parsed for it


@functools.cache
def all_rewrites() -> dict[str, Rewrite]:
    """Return the rewrites by their names."""
    names = (module.name for module in pkgutil.iter_modules(__path__))
    return {name: importlib.import_module(f"{__name__}.{name}").REWRITE for name in names}
