"""What a verdict says of a run's coverage."""

import re
from typing import NamedTuple

from opcheck.core.trace import Coverage, UserFunction
from opcheck.gate.areas import AREAS, area_of

# The names of the other things that a user runs a program for
_A_MODE = re.compile(r"eval|valid|test|infer|predict|generat|sampl|train|sav|export|quant|video", re.IGNORECASE)


class CoverageSummary(NamedTuple):
    functions: int  # that use torch, in the files that the job loaded
    not_run: list[UserFunction]  # the most important first
    files: int
    other_files: tuple[str, ...]

    @property
    def ran(self) -> int:
        return self.functions - len(self.not_run)

    @property
    def percent(self) -> float:
        """Return the share that ran. It is 100 for a program with no such function."""
        return 100 * self.ran / self.functions if self.functions else 100


def summary_of(coverage: Coverage) -> CoverageSummary:
    not_run = sorted((function for function in coverage.functions if not function.ran), key=_importance)
    return CoverageSummary(len(coverage.functions), not_run, len(coverage.files), coverage.other_files)


def _importance(function: UserFunction) -> tuple[object, ...]:
    own_name = function.name.rpartition(".")[2]
    return (
        AREAS.index(area_of(function.user.file)),
        not _A_MODE.search(own_name),
        own_name.startswith("_"),
        -function.size,
        function.user,
    )
