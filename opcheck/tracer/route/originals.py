"""Finds torch's own method where the program has put a wrapper in its place.

torch looks a method up by its name before it hands the call to a mode. So the mode is given the wrapper, which has run
already, and must not run twice.
"""

import functools
import types
from typing import Any

import torch

from opcheck.tracer.naming import Api, api_of
from opcheck.tracer.places import Owner, Places


class Originals:
    def __init__(self, places: Places) -> None:
        self._places = places
        self._methods = {name: getattr(torch.Tensor, name, None) for name in dir(torch.Tensor)}
        self.of = functools.lru_cache(maxsize=8192)(self._of)

    def _of(self, function: Any) -> tuple[Any, Api]:
        """Return the function that is meant, with its names."""
        if isinstance(function, types.FunctionType):
            is_foreign = self._places.classify(function.__code__.co_filename)[0] in (Owner.USER, Owner.LIBRARY)
            names = (name for name, method in vars(torch.Tensor).items() if is_foreign and method is function)
            function = self._methods.get(next(names, "")) or function
        return function, api_of(function)
