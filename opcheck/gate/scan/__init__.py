"""Reads source without running it, for the APIs and packages that it uses."""

import ast
import contextlib
import os
import re
import warnings
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from opcheck.core.errors import OpcheckError
from opcheck.core.files import MIB, read_bytes
from opcheck.core.job import Porting
from opcheck.core.text import path_as_text, plural, some_of
from opcheck.core.trace import Line, Trace, Use
from opcheck.gate.program import notebook_cells
from opcheck.gate.records import in_order
from opcheck.gate.scan import python, requirement_files

MAX_SOURCE_BYTES = 8 * MIB
_SOURCE = (".py", ".ipynb", ".cu")
_NOT_THE_PROJECT_S = ("__pycache__", "node_modules", "site-packages")
_MAGIC = re.compile(r"^([ \t]*)(?:[%!]|\w+ *= *[%!]).*", re.MULTILINE)
_UNREADABLE = (SyntaxError, ValueError, RecursionError, MemoryError, OpcheckError)


def scan_folder(folder: Path) -> Trace:
    """Return a trace that has a folder's uses, and no calls."""
    files = list(_files(folder))
    own = {name for path in files if path.suffix == ".py" for name in _own_names(path, folder)}
    uses: list[Use] = []
    unread, read = [], 0
    for path in files:
        try:
            found = _uses_in(path)
        except _UNREADABLE:
            unread.append(_name(path))
        else:
            read += found is not None
            uses += (use for use in found or () if use.kind != "package" or use.name not in own or use.argument)
    if not read:
        cause = f"{some_of(unread, 3)} could not be read" if unread else "it has no Python, CUDA or requirements file"
        raise OpcheckError(f"nothing in {folder} can be checked: {cause}")
    imports = {(use.name, use.guarded) for use in uses if use.kind == "package"}
    porting: Porting = "assumed"
    if any(name == python.TRANSFER for name, _ in imports):
        porting = "transferred"
    elif ("torch_npu", False) in imports:
        porting = "native"
    # A guard around a use of CUDA matters only where CUDA is absent. transfer_to_npu makes it seem present.
    kept = (use for use in uses if use.name != python.TRANSFER and not (porting == "native" and _is_guarded_api(use)))
    notes = [f"{plural(len(unread), 'file')} could not be read: {some_of(unread, 10)}"] if unread else []
    return Trace(
        program=_name(folder),
        profile="npu" if porting != "assumed" else "",
        porting=porting,
        ran=False,
        notes=tuple(notes),
        uses=in_order(replace(use, helped=porting == "transferred") for use in kept),
        calls=(),
    )


def device_comparisons(trace: Trace) -> Iterator[Use]:
    """Yield the comparisons of a device with "cuda" in the files that a traced program ran. No run can see those."""
    for file in {line.file for line in (*(call.user for call in trace.calls), *(use.user for use in trace.uses))}:
        with contextlib.suppress(*_UNREADABLE):
            found = _uses_in(Path(file)) if file.endswith((".py", ".ipynb")) else None
            yield from (use for use in found or () if use.name == python.COMPARISON)


def files_read_in(folder: Path) -> Iterator[Path]:
    """Yield the files that a scan of a folder reads."""
    return (path for path in _files(folder) if path.suffix.lower() in _SOURCE or requirement_files.is_one(path))


def _is_guarded_api(use: Use) -> bool:
    return use.kind == "api" and use.guarded


def _files(folder: Path) -> Iterator[Path]:
    """Yield a project's files, leaving out hidden folders and installed environments."""
    for parent, folders, files in os.walk(folder):
        is_environment = ("pyvenv.cfg" in files or "conda-meta" in folders) and Path(parent) != folder
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in _NOT_THE_PROJECT_S)
        if is_environment:
            folders.clear()
        else:
            yield from (path for name in sorted(files) if (path := Path(parent, name)).is_file())


def _own_names(path: Path, folder: Path) -> list[str]:
    """Return the name under which a file can be imported, if it stands at the top of the project."""
    parts = [part for part in path.relative_to(folder).with_suffix("").parts if part != "src"]
    return parts[:1] if len(parts) == 1 or parts[1:] == ["__init__"] else []


def _name(path: Path) -> str:
    return path_as_text(Path(os.path.relpath(path)).as_posix())


def _uses_in(path: Path) -> list[Use] | None:
    """Return the uses in one file, or None if it is of no kind that is read."""
    suffix, name = path.suffix.lower(), _name(path)
    if suffix == ".py":
        return python.uses_in(_parsed(read_bytes(path, MAX_SOURCE_BYTES)), Line(name, 0), {})
    if suffix == ".ipynb":
        aliases: dict[str, str] = {}
        cells = {number: text for number, text in notebook_cells(path).items() if not text.startswith("%%bash")}
        trees = {number: _parsed(_MAGIC.sub(r"\1pass", text)) for number, text in cells.items()}
        return [
            use for number, tree in trees.items() for use in python.uses_in(tree, Line(name, 0, cell=number), aliases)
        ]
    if suffix == ".cu":
        return [Use(kind="api", name="torch.utils.cpp_extension.CUDAExtension", user=Line(name, 1))]
    if requirement_files.is_one(path):
        return requirement_files.uses_in(read_bytes(path, MAX_SOURCE_BYTES), path, name)
    return None


def _parsed(source: str | bytes) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # such as a bad escape, which is not ours to report
        return ast.parse(source)
