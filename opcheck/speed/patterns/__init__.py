"""Each module here has one `PATTERN`: how to know it in the flow of data, and what to do about it."""

import functools
import importlib
import pkgutil
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

from opcheck.speed.flow import Node

MINDSPEED = "https://github.com/Ascend/MindSpeed/blob/028de58c/docs/zh/features/"
ADVISOR = "https://github.com/Ascend/msprof-analyze/blob/8399c1cd/"
DRIVING_SDK = "https://github.com/Ascend/DrivingSDK/tree/e667017e/model_examples/"


class Advice(NamedTuple):
    says: str
    fix: str
    source: str
    gain: str = ""  # only as the source has published it


class Match(NamedTuple):
    anchor: Node  # the call that is made once each time, whose line the finding names
    calls: Sequence[Node]  # all that the replacement stands in for
    variant: str = ""  # it chooses the advice
    fused: tuple[str, dict[str, Any]] | None = None  # the vendor's operator and its arguments, whose contract must hold


class Pattern(NamedTuple):
    ends_with: Collection[str]  # `match` is given each call of these operators
    match: Callable[[Node], Match | None]
    advice: Mapping[str, Advice]  # for each variant
    awaited_result: int | None = None  # `match` is called only once the program has dropped this result
    is_said_once: bool = False  # every later line would only repeat the first


@functools.cache
def all_patterns() -> dict[str, Pattern]:
    """Return the patterns by their names."""
    names = (module.name for module in pkgutil.iter_modules(__path__))
    return {name: importlib.import_module(f"{__name__}.{name}").PATTERN for name in names}
