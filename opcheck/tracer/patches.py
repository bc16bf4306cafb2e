"""Replaces parts of torch and of Python, and puts them back."""

import contextlib
import functools
import os
from collections.abc import Callable
from typing import Any

_ABSENT = object()


class Patches(contextlib.ExitStack):
    """A stack of changes to attributes. Every change is undone when the stack closes."""

    def set(self, owner: Any, name: str, value: Any) -> None:
        old = vars(owner).get(name, _ABSENT)
        setattr(owner, name, value)
        self.callback(lambda: delattr(owner, name) if old is _ABSENT else setattr(owner, name, old))

    def wrap(self, owner: Any, name: str, around: Callable[..., Any]) -> None:
        """Have `around(original, *args, **kwargs)` run in place of a function, if this release has the function."""
        original = getattr(owner, name, None)
        if original is not None:
            self.set(owner, name, functools.wraps(original)(lambda *args, **kwargs: around(original, *args, **kwargs)))

    def set_variable(self, name: str, value: str) -> None:
        """Set an environment variable, unless the user has set it."""
        if name not in os.environ:
            os.environ[name] = value
            self.callback(os.environ.pop, name, None)


def argument(args: tuple[Any, ...], kwargs: dict[str, Any], position: int, name: str, default: Any = None) -> Any:
    """Return an argument that may be given by position or by name."""
    return args[position] if len(args) > position else kwargs.get(name, default)


def with_argument(
    args: tuple[Any, ...], kwargs: dict[str, Any], position: int, name: str, value: Any
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Return the arguments with one of them replaced."""
    if len(args) > position:
        return (*args[:position], value, *args[position + 1 :]), kwargs
    return args, {**kwargs, name: value}
