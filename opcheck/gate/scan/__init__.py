"""Reads source without running it, for the APIs and packages that it uses."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from opcheck.core.errors import OpcheckError
from opcheck.core.files import MIB, read_bytes
from opcheck.core.garbage import without_collection
from opcheck.core.job import Porting, PortingChoice
from opcheck.core.text import plural, some_of
from opcheck.core.trace import Line, Trace, Use
from opcheck.gate.areas import area_of
from opcheck.gate.program import notebook_cells
from opcheck.gate.records import in_order
from opcheck.gate.scan import notebooks, python, requirement_files
from opcheck.gate.scan.branches import Taken
from opcheck.gate.scan.files import files_read_in, is_excluded, name_of
from opcheck.gate.scan.project_needs import Needs, RequirementsFile, needs_of
from opcheck.gate.scan.python import FoundUse
from opcheck.gate.scan.syntax import check_syntax, parsed
from opcheck.knowledge.adaptors import framework_names
from opcheck.knowledge.uses import cuda_packages

MAX_SOURCE_BYTES = 8 * MIB
_UNREADABLE = (SyntaxError, ValueError, RecursionError, MemoryError, OpcheckError)
_MAX_NAMED = 10  # files that could not be read
_FILES_FOR_A_WORKER, _MAX_WORKERS = 100, 8


class _FileContent(NamedTuple):
    """What one file has. What came before an error still counts."""

    items: list[FoundUse | RequirementsFile]
    error: str


def scan_folder(folder: Path, excluded: Sequence[str] = (), choice: PortingChoice = "auto") -> Trace:
    """Return a trace that has a folder's uses, and no calls. `excluded` names files and folders, or has globs."""
    inside = {path: path.relative_to(folder).as_posix() for path in files_read_in(folder)}
    own = {name for relative in inside.values() if (name := _own_name(relative))}
    files = [path for path in inside if not is_excluded(path, folder, excluded)]
    if not files:
        but = " that is not excluded" if excluded else " that git does not ignore"
        raise OpcheckError(f"nothing in {folder} can be checked: it has no Python, CUDA or requirements file{but}")
    contents = _read_all({path: inside[path] for path in files})
    found = [item for one in contents for item in one.items if isinstance(item, FoundUse)]
    listings = [item for one in contents for item in one.items if isinstance(item, RequirementsFile)]
    unread = [one.error for one in contents if one.error]
    porting, needs = _porting_of([use for use, _ in found], choice), needs_of(listings)
    reached = [use for use, taken in found if not (taken is Taken.AS_CUDA and porting == "native")]
    adapted = set(framework_names()) - set(cuda_packages())
    uses = [use for use in reached if use.kind == "api" or use.name not in {*own, *adapted, python.TRANSFER}]
    cause = f"{plural(len(unread), 'file')} could not be read: {some_of(unread, _MAX_NAMED)}"
    return Trace(
        program=name_of(folder),
        profile="npu" if porting != "assumed" else "",
        porting=porting,
        builds=tuple(sorted(needs.builds)),
        ran=False,
        failure=f"{cause}; mend each, or leave it out with --exclude" if unread else "",
        pins=tuple(needs.pins),
        frameworks={use.name: "" for use in reached if use.name in adapted and use.area == "core" and not use.guarded},
        uses=in_order(replace(use, helped=porting == "transferred") for use in (*uses, *needs.uses)),
        calls=(),
    )


def needs_of_the_project(folder: Path) -> Needs:
    """Return what the lists of requirements at the top of a folder say. A file that cannot be read says nothing."""
    listings = []
    for path in sorted((*folder.glob("*.*"), *folder.glob("requirements/*"))):
        with contextlib.suppress(*_UNREADABLE):
            is_one = requirement_files.is_one(os.path.abspath(path))
            listings += [
                one for one in (_read(path, path.as_posix()) if is_one else ()) if isinstance(one, RequirementsFile)
            ]
    return needs_of(listings)


def device_comparisons(trace: Trace) -> Iterator[Use]:
    """Yield the comparisons of a device with "cuda" in the files that a traced program ran. No run can see those."""
    for file in {line.file for line in (*(call.user for call in trace.calls), *(use.user for use in trace.uses))}:
        with contextlib.suppress(*_UNREADABLE):
            found = _read(Path(file), file) if file.endswith((".py", ".ipynb")) else ()
            yield from (one.use for one in found if isinstance(one, FoundUse) and one.use.name == python.COMPARISON)


def _porting_of(uses: list[Use], choice: PortingChoice) -> Porting:
    imports = {(use.name, use.guarded) for use in uses if use.kind == "package"}
    if any(name == python.TRANSFER for name, _ in imports):
        return "transferred"
    return "native" if choice == "native" or (choice == "auto" and ("torch_npu", False) in imports) else "assumed"


def _own_name(inside: str) -> str:
    """Return the name under which a file can be imported, if it stands at the top of the project."""
    parts = [part for part in inside.removesuffix(".py").split("/") if part != "src"]
    return parts[0] if inside.endswith(".py") and (len(parts) == 1 or parts[1:] == ["__init__"]) else ""


def _cause_of(error: Exception) -> str:
    if isinstance(error, SyntaxError):
        return f"line {error.lineno}: {error.msg}" if error.lineno else error.msg
    return "it is nested too deeply" if isinstance(error, RecursionError | MemoryError) else str(error)


def _read_all(files: dict[Path, str]) -> list[_FileContent]:
    """Read files, each of which is given with its path in the project. Many are read in several processes."""
    workers = min(os.cpu_count() or 1, len(files) // _FILES_FOR_A_WORKER, _MAX_WORKERS)
    cuda_packages()  # this reads the bundled sources, so that no forked worker must
    with without_collection():  # a syntax tree has no cycles, and looking for them takes a third of the time
        if workers < 2:
            return list(map(_content_of, files, files.values()))
        with ProcessPoolExecutor(workers) as pool:
            return list(pool.map(_content_of, files, files.values(), chunksize=16))


def _content_of(path: Path, inside: str) -> _FileContent:
    items, area = list[FoundUse | RequirementsFile](), area_of(inside)
    try:
        for item in _read(path, inside):
            items.append(item._replace(use=replace(item.use, area=area)) if isinstance(item, FoundUse) else item)
    except _UNREADABLE as error:
        return _FileContent(items, f"{name_of(path)} ({_cause_of(error)})")
    return _FileContent(items, "")


def _read(path: Path, inside: str) -> Iterator[FoundUse | RequirementsFile]:
    """Yield the uses in one file, and its lists of requirements."""
    suffix = path.suffix.lower()
    if suffix == ".ipynb":
        yield from _read_notebook(path, inside)
    elif suffix == ".cu":
        use = Use(kind="api", name="torch.utils.cpp_extension.CUDAExtension", user=Line(name_of(path), 1))
        yield FoundUse(use, Taken.ALWAYS)
    elif suffix != ".py":
        required = requirement_files.required_by(read_bytes(path, MAX_SOURCE_BYTES), suffix)
        yield RequirementsFile(Line(name_of(path), 0), inside, required)
    elif (is_setup := path.name == "setup.py") | python.may_have_uses(source := read_bytes(path, MAX_SOURCE_BYTES)):
        yield from python.uses_in(tree := parsed(source), source, file := Line(name_of(path), 0), {})
        yield from [RequirementsFile(file, inside, list(requirement_files.required_by_setup(tree)))] if is_setup else ()
    else:
        check_syntax(source)


def _read_notebook(path: Path, inside: str) -> Iterator[FoundUse | RequirementsFile]:
    """Yield what every cell that can be read has. Then raise an error for the first that cannot, if there is one."""
    aliases: dict[str, str] = {}
    faults = []
    for number, source in notebook_cells(path).items():
        cell = Line(name_of(path), 0, cell=number)
        yield RequirementsFile(cell, inside, list(requirement_files.among(notebooks.installed_by(source))))
        try:
            yield from python.uses_in(notebooks.python_in(source), source.encode(errors="replace"), cell, aliases)
        except SyntaxError as error:
            faults.append(f"cell {number}, {_cause_of(error)}")
    if faults:
        raise OpcheckError(faults[0])
