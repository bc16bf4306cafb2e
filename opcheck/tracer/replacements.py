"""Makes a replacement look like its original: the same sort of thing, with its name, signature and attributes.

torch's compiler and many libraries read these, and each release reads others.
"""

import contextlib
import functools
import inspect
import types
from collections.abc import Callable
from typing import Any

from opcheck.tracer.handover import give_up


def resembling(original: Any, value: Any) -> Any:
    """Return something that acts as `value` and looks like `original`. A value that is only data stays as it is."""
    if isinstance(original, staticmethod | classmethod):
        return type(original)(resembling(original.__func__, value))
    if isinstance(original, type):
        return _class_like(original, value)
    if callable(original):
        return _function_like(original, value)
    return value


def _function_like(original: Any, value: Callable[..., Any]) -> Any:
    if isinstance(value, types.FunctionType):  # a copy adds no frame to the stack, as a wrapper would
        function = types.FunctionType(value.__code__, value.__globals__, None, value.__defaults__, value.__closure__)
        function.__kwdefaults__ = value.__kwdefaults__
    else:
        function = lambda *args, **kwargs: value(*args, **kwargs)  # type: ignore[assignment]  # noqa: E731
    functools.update_wrapper(function, original)
    for name in lacking_attributes(original, function):  # such as `cache_clear`
        setattr(function, name, getattr(original, name))
    return function


def _class_like(original: type, value: Any) -> type:
    base: type = value if isinstance(value, type) else type("", (), {"__new__": lambda _, *a, **k: value(*a, **k)})

    class Meta(type(base)):  # type: ignore[misc]
        """Replacements that share a class accept each other's instances, as `torch.Stream` accepts a card's."""

        def __instancecheck__(cls, thing: Any) -> bool:
            if cls is made:
                return isinstance(thing, base)
            return type.__instancecheck__(cls, thing)

        def __subclasscheck__(cls, other: Any) -> bool:
            if cls is made:
                return issubclass(other, base)
            return type.__subclasscheck__(cls, other)

        @property
        def __signature__(cls) -> inspect.Signature | None:
            with contextlib.suppress(ValueError, TypeError):  # a class that is written in C may have none
                return inspect.signature(original) if cls is made else None
            return None

    members = {name: getattr(original, name) for name in ("__module__", "__qualname__", "__doc__")}
    for name in lacking_attributes(original, base):
        member = inspect.getattr_static(original, name)
        is_code = callable(member) or hasattr(member, "__get__")
        members[name] = NotEmulated(f"{original.__module__}.{original.__name__}.{name}") if is_code else member
    made: type = Meta(original.__name__, (base,), members)
    return made


def lacking_attributes(original: Any, value: Any) -> list[str]:
    """Return the public attributes that the original has and the value lacks."""
    return [name for name in dir(original) if not name.startswith("_") and not hasattr(value, name)]


class NotEmulated:
    """Stands for a member that a later release has added to a class. Using it is opcheck's gap, and says so."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else self()

    def __call__(self, *_: Any, **__: Any) -> Any:
        give_up(f"{self._name} exists on a card, but opcheck does not emulate it")
