"""A check reads a trace, asks the resolver, and gives findings of one kind. Each module here has `check(subject)`."""

import importlib
import pkgutil
from collections.abc import Iterator
from typing import NamedTuple

from opcheck.core.trace import Call, Trace
from opcheck.gate.findings import Remark
from opcheck.knowledge.resolver import Resolver


class Subject(NamedTuple):
    """One trace on one target."""

    trace: Trace
    resolver: Resolver
    calls: list[Call]  # the trace's calls, as this target makes them
    memory: int | None  # the bytes that one card has, if the user has said


def run_checks(subject: Subject) -> Iterator[Remark]:
    """Yield what every check in this folder says."""
    for module in pkgutil.iter_modules(__path__):
        yield from importlib.import_module(f"{__name__}.{module.name}").check(subject)
