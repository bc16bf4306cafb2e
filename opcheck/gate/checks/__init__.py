"""A check reads a trace, asks the resolver, and gives findings of one kind. Each module here has `check(subject)`."""

import importlib
import pkgutil
from collections.abc import Iterator
from typing import NamedTuple

from opcheck.core.circumstances import Given
from opcheck.core.trace import Call, Trace, Use
from opcheck.gate.findings import Remark
from opcheck.gate.values.outcome import Comparison
from opcheck.knowledge.resolver import Resolver
from opcheck.knowledge.uses import device_of


class Subject(NamedTuple):
    """One trace on one target."""

    trace: Trace
    resolver: Resolver
    calls: list[Call]  # the trace's calls, as this target makes them
    memory: int | None  # the bytes that one card has, if the user has said
    comparison: Comparison | None = None
    fail_under: float | None = None  # the share of the functions that must have run, in percent

    @property
    def is_ported(self) -> bool:
        """Return whether the program has been ported from another device, by itself or by assumption."""
        return self.trace.porting != "native" or self.is_translated

    @property
    def is_translated(self) -> bool:
        """Return whether the verdict takes the program's uses of other devices as changed to the target's."""
        return self.trace.porting == "assumed" or self.trace.profile != self.resolver.target.device

    def is_foreign(self, use: Use) -> bool:
        """Return whether a use is of another device than the target's."""
        return use.given is not Given.COMPUTED_WITH and device_of(use) not in ("", self.resolver.target.device)


def run_checks(subject: Subject) -> Iterator[Remark]:
    """Yield what every check in this folder says."""
    for module in pkgutil.iter_modules(__path__):
        yield from importlib.import_module(f"{__name__}.{module.name}").check(subject)
