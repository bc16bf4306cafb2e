"""Adds to a run's trace what its source tells: how much of the program ran, and what stands in the rest."""

import itertools
import os
from collections import defaultdict
from pathlib import Path

from msgspec.structs import replace

from opcheck.core import facts
from opcheck.core.circumstances import Given
from opcheck.core.job import CELL_MARK
from opcheck.core.trace import Coverage, Line, Trace, Use
from opcheck.devices import CUDA
from opcheck.gate.coverage.reading import FileCoverage, LoadedFile, read_loaded_file
from opcheck.gate.job_facts import JobFacts
from opcheck.gate.records import in_order, line_at
from opcheck.gate.scan.reading import in_parallel
from opcheck.source.files import files_that_name_torch, name_of

_FILES_FOR_A_WORKER = 15


def with_source(trace: Trace, said: JobFacts) -> Trace:
    """Return the trace of a run with its coverage, and with the uses that no run can see."""
    loaded = _loaded_files(trace, said)
    read = in_parallel(read_loaded_file, loaded, _FILES_FOR_A_WORKER)
    coverage = Coverage(
        files=tuple(file.name for file in loaded),
        other_files=_files_not_loaded(loaded),
        functions=tuple(function for file in read for function in file.functions),
        uses=in_order(use for file in read for use in file.unreached_uses),
        operators=tuple(operator for file in read for operator in file.unreached_operators),
    )
    active = {call.user.file for call in trace.calls} | {use.user.file for use in trace.uses}
    comparisons = [use for file in read for use in file.device_comparisons if use.user.file in active]
    uses = in_order([*_with_device_names(trace.uses, read), *comparisons])
    return replace(trace, uses=uses, coverage=None if trace.is_model else coverage)


def _loaded_files(trace: Trace, said: JobFacts) -> list[LoadedFile]:
    """Return the user's files that any process has loaded. A notebook is one file, with its cells."""
    files: dict[str, LoadedFile] = {}
    for fact in said.of(facts.UserFileLoaded):
        start = line_at((fact.file, 0))
        name = start.file
        path = fact.path.partition(CELL_MARK)[0]
        file = files.setdefault(name, LoadedFile(name, path, trace.porting, defaultdict(set), defaultdict(set)))
        file.functions_run[start.cell].update(fact.functions_run)
    calls = (fact.call["user"] for fact in said.of(facts.CallCounted))
    uses = (fact.user for fact in said.of(facts.ApiUsed))
    for place in map(line_at, itertools.chain(calls, uses)):
        if place.file in files:
            files[place.file].lines_seen[place.cell].add(place.line)
    return [files[name] for name in sorted(files)]


def _files_not_loaded(loaded: list[LoadedFile]) -> tuple[str, ...]:
    """Look in the folder that holds all the loaded files. It is never one above the current folder."""
    paths = {os.path.realpath(file.path) for file in loaded}
    if not paths:
        return ()
    folder = Path(os.path.commonpath(list(map(os.path.dirname, paths))))
    files = files_that_name_torch(Path() if Path.cwd().is_relative_to(folder) else folder)
    return tuple(sorted(name_of(file) for file in files if os.path.realpath(file) not in paths))


def _with_device_names(uses: tuple[Use, ...], read: list[FileCoverage]) -> list[Use]:
    """Return the uses. One such as `.to(device)`, whose line does not name CUDA, gets the lines that do."""
    spelled = {line for file in read for line in file.lines_with_a_use}
    names = [line for file in read for line in file.device_names]
    files = {file.name for file in read}
    changed = []
    for use in uses:
        takes_a_device = use.name == CUDA.type or (use.given is Given.DEVICE and use.value == CUDA.type)
        if takes_a_device and use.user.file in files and use.user not in spelled:
            changed.append(replace(use, named_at=_nearest(names, use.user)))
        else:
            changed.append(use)
    return changed


def _nearest(names: list[Line], place: Line) -> tuple[Line, ...]:
    return tuple([name for name in names if name.file == place.file] or names)
