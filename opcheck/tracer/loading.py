"""Runs code around the loading of a module, however the program imports it."""

import importlib.abc
import sys
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

from opcheck.tracer.handover import handed_over

Load = Callable[[ModuleType], None]


def around_loading(actions: Mapping[str, Callable[[Load, ModuleType], None]]) -> Callable[[], None]:
    """Have `action(load, module)` run in place of loading each of these modules. Return a function that ends this."""
    sys.meta_path.insert(0, finder := _Interposer(actions))
    return lambda: sys.meta_path.remove(finder) if finder in sys.meta_path else None


class _Interposer(importlib.abc.MetaPathFinder):
    def __init__(self, actions: Mapping[str, Callable[[Load, ModuleType], None]]) -> None:
        self._actions = actions

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in self._actions:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]  # another of these may wait for the same module
        others = (finder for finder in later if hasattr(finder, "find_spec"))
        spec: Any = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec and spec.origin:  # a folder that only has the name is not the library
            load = spec.loader.exec_module

            def load_with_action(module: ModuleType) -> None:
                spec.loader.exec_module = load  # some loaders serve many modules
                self._actions[name](handed_over(load), module)

            spec.loader.exec_module = load_with_action
        return spec
