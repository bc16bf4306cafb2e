"""The user's files, as they are and as they would be. Nothing here but `write` touches the disk."""

import dataclasses
import difflib
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import libcst as cst

from opcheck.core.errors import OpcheckError
from opcheck.core.files import MIB, check_writable, read_bytes, write_atomically
from opcheck.fix.apply import edited_python, edited_script
from opcheck.fix.edits import Edit
from opcheck.fix.python_file import Project, PythonFile
from opcheck.fix.rewrites import Safety, all_rewrites
from opcheck.gate.values.lines import LineMap
from opcheck.source.syntax import parse_with_this_python

MAX_FILE_BYTES = 2 * MIB
SHELL_SUFFIXES = (".sh", ".bash", ".slurm", ".sbatch")
_INSTALLED = {"site-packages", "dist-packages"}
_DEFINES_CUDA = re.compile(rb"def\s+cuda\s*\(")
_DEFINES_IS_CUDA = re.compile(rb"def\s+is_cuda\s*\(|\.is_cuda\s*=(?!=)")
_LINE = re.compile(rb"[^\n]*\n|[^\n]+")


class Hunk(NamedTuple):
    """One rewrite at one place."""

    rewrite: str
    file: str
    line: int
    edit: Edit
    source: PythonFile | None  # a shell script has none


@dataclasses.dataclass(frozen=True)
class Patch:
    before: Mapping[str, bytes]  # by each file's path from the current folder
    after: Mapping[str, bytes]
    made: tuple[Hunk, ...] = ()
    unread: dict[str, str] = dataclasses.field(default_factory=dict)  # the files that were left alone, and why

    @property
    def changed(self) -> dict[str, bytes]:
        """Return the new content of each file that differs."""
        return {file: content for file, content in self.after.items() if content != self.before[file]}

    def possible(self, safeties: Collection[Safety], project: Project, files: Iterable[str]) -> list[Hunk]:
        """Return the changes of these kinds that could be made next in these files."""
        project = project._replace(
            defines_cuda=any(map(_DEFINES_CUDA.search, self.before.values())),
            defines_is_cuda=any(map(_DEFINES_IS_CUDA.search, self.before.values())),
        )
        found = (change for file in files for change in self._possible_in(file, safeties, project))
        # Of two changes to one node, the second waits for a later round.
        return sorted({change.edit.at if change.source else change: change for change in found}.values(), key=_in_order)

    def _possible_in(self, file: str, safeties: Collection[Safety], project: Project) -> Iterator[Hunk]:
        content = self.after[file]
        is_shell = not file.lower().endswith(".py")
        has_a_finding = project.has_a_finding_in(file)
        rewrites = {
            name: rewrite
            for name, rewrite in all_rewrites().items()
            if rewrite.safety in safeties and rewrite.is_for_shell == is_shell
            if (has_a_finding or not rewrite.needs_a_finding) and re.search(rewrite.hint.encode(), content)
        }
        source = None if is_shell or not rewrites else self._parsed(file, project)
        if source or is_shell:
            for name, rewrite in rewrites.items():
                for edit in rewrite.edits(source or content):
                    yield Hunk(name, file, edit.line, edit, source)

    def _parsed(self, file: str, project: Project) -> PythonFile | None:
        try:
            _check_depth(self.after[file])
            source = PythonFile(file, self.after[file], project)
            if source.module.bytes == self.after[file]:
                return source
            self.unread[file] = "it could not be written again byte for byte"
        except (cst.ParserSyntaxError, cst.CSTValidationError, SyntaxError, ValueError, LookupError):
            self.unread[file] = "it is not Python in the encoding that it declares"
        except (RecursionError, MemoryError):
            self.unread[file] = "it is nested too deeply"
        return None

    def with_changes(self, changes: Sequence[Hunk]) -> "Patch":
        """Return this patch with more changes, which `possible` has given."""
        after = dict(self.after)
        for file, source in {change.file: change.source for change in changes}.items():
            edits = [change.edit for change in changes if change.file == file]
            after[file] = edited_python(source, edits) if source else edited_script(after[file], edits)
        return dataclasses.replace(self, after=after, made=(*self.made, *changes))

    def lines_since(self, earlier: "Patch | None" = None) -> LineMap:
        """Return what finds the same line in an earlier patch's code, or in the original, and in this one's."""
        old = earlier.after if earlier else self.before
        return LineMap(lambda file: old.get(file, b""), lambda file: self.after.get(file, b""))

    def diff(self) -> bytes:
        """Return a unified diff, with each file's own bytes, for `git apply` or `patch -p1`."""
        parts: list[bytes] = []
        for file, content in sorted(self.changed.items()):
            name = os.fsencode(file + ("\t" if " " in file else ""))
            old = _LINE.findall(self.before[file])
            new = _LINE.findall(content)
            lines = difflib.diff_bytes(difflib.unified_diff, old, new, b"a/" + name, b"b/" + name)
            parts += (line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in lines)
        return b"".join(parts)

    def write(self) -> None:
        """Replace each changed file in one step. If any cannot be written or has changed meanwhile, none is."""
        for file in self.changed:
            check_writable(Path(file))
            if read_bytes(Path(file), MAX_FILE_BYTES) != self.before[file]:
                raise OpcheckError(f"{file} has changed since it was read, so nothing was written; run this again")
        for file, content in self.changed.items():
            write_atomically(Path(file), content)


def empty_patch(files: Iterable[str | Path], folders: Sequence[str | Path]) -> Patch:
    """Return a patch that may come to change these files: those that are the user's own, inside these folders."""
    tops = [Path(folder).resolve() for folder in folders]
    contents = {}
    unread = {}
    for path in sorted({Path(file).resolve() for file in files}):
        if path.is_file() and any(map(path.is_relative_to, tops)) and _INSTALLED.isdisjoint(path.parts):
            name = Path(os.path.relpath(path)).as_posix()
            if path.stat().st_size > MAX_FILE_BYTES:
                unread[name] = f"it is larger than the limit of {MAX_FILE_BYTES // MIB} MiB"
            elif path.suffix.lower() == ".ipynb":
                unread[name] = "a notebook is not edited"
            elif path.suffix.lower() in (".py", *SHELL_SUFFIXES):
                contents[name] = read_bytes(path, MAX_FILE_BYTES)
    return Patch(contents, contents, unread=unread)


def _check_depth(content: bytes) -> None:
    """Raise an error for code that is too deep for Python. LibCST's parser has no such limit, and would crash."""
    try:
        parse_with_this_python(content)
    except SyntaxError as error:  # LibCST may know a newer syntax
        if "too many" in error.msg:
            raise RecursionError from error


def _in_order(change: Hunk) -> tuple[str, int, str]:
    return change.file, change.line, change.rewrite
