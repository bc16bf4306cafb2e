"""Reads what the processes of a job have said."""

import contextlib
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from opcheck.core.facts import Exited, Fact, Missed
from opcheck.core.job import EXIT_CODE_SUFFIX, UNWRITTEN_SUFFIX

F = TypeVar("F", bound=Fact)
_KINDS = {kind.__name__: kind for kind in Fact.__subclasses__()}


class JobFacts:
    def __init__(self, by_process: Mapping[int, Sequence[Fact]]) -> None:
        self.by_process = by_process
        self._by_kind: dict[tuple[type, int | None], list[Any]] = defaultdict(list)
        for process, process_facts in by_process.items():
            for fact in process_facts:
                self._by_kind[type(fact), process].append(fact)
                self._by_kind[type(fact), None].append(fact)

    def of(self, kind: type[F], process: int | None = None) -> list[F]:
        """Return the facts of one kind, from one process or from all, in the order in which each said them."""
        return self._by_kind.get((kind, process), [])


def read_facts(folder: Path) -> JobFacts:
    """Return the facts in the folder of a job's records. Each process has a file there, named by its id."""
    names = {path.name.removesuffix(UNWRITTEN_SUFFIX) for path in folder.iterdir()}
    return JobFacts(
        {process: list(_facts(folder, process)) for process in sorted(map(int, filter(str.isdecimal, names)))}
    )


def _facts(folder: Path, process: int) -> Iterator[Fact]:
    with contextlib.suppress(FileNotFoundError), (folder / str(process)).open("rb") as lines:
        for line in lines:
            with contextlib.suppress(json.JSONDecodeError):  # a kill or a full disk can cut a line short
                fields = json.loads(line)
                yield msgspec.convert(fields, _KINDS[fields["fact"]])
    with contextlib.suppress(FileNotFoundError):
        yield from (Exited(process, code) for code in (folder / f"{process}{EXIT_CODE_SUFFIX}").read_bytes() if code)
    if (folder / f"{process}{UNWRITTEN_SUFFIX}").exists():
        yield Missed("opcheck could not write its own records; make room in the temporary folder, or set TMPDIR")
