"""Replaces parts of torch and of Python, and puts them back."""

import contextlib
import inspect
import os
import types
from collections.abc import Callable
from typing import Any, NamedTuple

from opcheck.tracer.handover import handed_over, leaving_the_tracer
from opcheck.tracer.releases import may_be_absent
from opcheck.tracer.replacements import resembling

_ABSENT = object()


class Substitute(NamedTuple):
    """One attribute that has been replaced. A test holds each against its original."""

    name: str
    original: Any
    replacement: Any
    acts_as: Any  # the code that runs in the original's place
    is_given_the_original: bool = False  # as its first argument


class Patches(contextlib.ExitStack):
    """A stack of changes to attributes. Every change is undone when the stack closes."""

    def __init__(self, on_missing: Callable[[str], None]) -> None:
        """`on_missing(name)` is told of each name that should be there to replace, and is not."""
        super().__init__()
        self._on_missing = on_missing
        self.made: list[Substitute] = []

    def add(self, owner: Any, name: str, value: Any) -> None:
        """Set an attribute that need not be there."""
        old = vars(owner).get(name, _ABSENT)
        setattr(owner, name, value)
        self.callback(lambda: delattr(owner, name) if old is _ABSENT else setattr(owner, name, old))

    def replace(self, owner: Any, name: str, value: Any, *aliases: Any) -> None:
        """Put a value in an attribute's place. `aliases` are modules that may hold the same object under that name."""
        if self.finds(owner, name):
            original = _as_defined(owner, name)
            self._put(
                owner,
                name,
                Substitute(_dotted_name(owner, name), original, resembling(original, value), value),
                aliases,
            )

    def wrap(self, owner: Any, name: str, around: Callable[..., Any], *aliases: Any) -> None:
        """Have `around(original, *args, **kwargs)` run in place of a function."""
        if self.finds(owner, name):
            original = _as_defined(owner, name)
            real = handed_over(original.__func__ if isinstance(original, staticmethod | classmethod) else original)

            def call(*args: Any, **kwargs: Any) -> Any:
                try:
                    return around(real, *args, **kwargs)
                except Exception as error:
                    leaving_the_tracer(error)
                    raise

            wrapper = resembling(original, call)
            self._put(owner, name, Substitute(_dotted_name(owner, name), original, wrapper, around, True), aliases)

    def set_variable(self, name: str, value: str) -> None:
        """Set an environment variable, unless the user has set it."""
        if name not in os.environ:
            os.environ[name] = value
            self.callback(os.environ.pop, name, None)

    def finds(self, owner: Any, name: str) -> bool:
        """Return whether an attribute is there. If not, that is reported, unless the release is too old."""
        if hasattr(owner, name):
            return True
        if not may_be_absent(dotted := _dotted_name(owner, name)):
            self._on_missing(dotted)
        return False

    def _put(self, owner: Any, name: str, patch: Substitute, aliases: tuple[Any, ...]) -> None:
        self.made.append(patch)
        for holder in (owner, *(module for module in aliases if getattr(module, name, _ABSENT) is patch.original)):
            self.add(holder, name, patch.replacement)


def _as_defined(owner: Any, name: str) -> Any:
    """Return an attribute. A class gives a static method as one, and not as the function in it."""
    found = inspect.getattr_static(owner, name) if isinstance(owner, type) else getattr(owner, name)
    return classmethod(found) if isinstance(found, types.ClassMethodDescriptorType) else found  # one written in C


def _dotted_name(owner: Any, name: str) -> str:
    """Return the full name of a module's or a class's attribute."""
    is_module = isinstance(owner, types.ModuleType)
    if is_module:
        return f"{owner.__name__}.{name}"
    return f"{owner.__module__}.{owner.__qualname__}.{name}"


def argument(args: tuple[Any, ...], kwargs: dict[str, Any], position: int, name: str, default: Any = None) -> Any:
    """Return an argument that may be given by position or by name."""
    if len(args) > position:
        return args[position]
    return kwargs.get(name, default)


def with_argument(
    args: tuple[Any, ...], kwargs: dict[str, Any], position: int, name: str, value: Any
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Return the arguments with one of them replaced."""
    if len(args) > position:
        return (*args[:position], value, *args[position + 1 :]), kwargs
    return args, {**kwargs, name: value}
