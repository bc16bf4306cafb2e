"""Names a command without its arguments, which may hold tokens, passwords or code."""

import os
import re
from collections.abc import Sequence

_SCRIPT = re.compile(r"[^=\s-][^=\s]*\.(py|sh|bash|ipynb)", re.IGNORECASE)
_MODULE = re.compile(r"[A-Za-z_][\w.]*")
_PYTHON = re.compile(r"python[\d.]*|torchrun")


def without_arguments(words: Sequence[str]) -> str:
    """Return a command's own name, and the first script or Python module that it names."""
    names = [os.path.basename(word) for word in words]
    for index, word in enumerate(words[1:], 1):
        if words[index - 1] == "-m" and _MODULE.fullmatch(word) and any(map(_PYTHON.fullmatch, names[:index])):
            return f"{names[0]} -m {word}"
        if word == "-c":
            break
        if _SCRIPT.fullmatch(word) and "://" not in word:
            return f"{names[0]} {names[index] if os.path.isabs(word) else word}"
    return names[0].partition(" ")[0] if names else ""  # a process may have put a whole line into its name


def without_parameters(test: str) -> str:
    """Return the name of a test under pytest without its parameters, which may be data."""
    return test.partition("[")[0]
