"""Finished cells, on disk as they come, so that `--resume` can take up an interrupted run."""

import contextlib
import hashlib
import os
from collections.abc import Collection
from pathlib import Path
from typing import BinaryIO

import msgspec
from msgspec import Struct

from opcheck.core.code_files import stamp_of
from opcheck.core.errors import OpcheckError
from opcheck.core.files import write_atomically
from opcheck.core.report import Cell, Environment, Shard
from opcheck.core.status import Status

CellAddress = tuple[int, str, str]  # the site's position, the operator and the dtype


class JournalHeader(Struct, frozen=True):
    grid: str
    sites: list[tuple[str, Environment]]
    format: int = 1


class Journal:
    """The finished cells of a run. The file is beside the output, or else in the user's cache."""

    def __init__(self, output: Path | None, shard: Shard | None, resume: bool) -> None:
        self._output = output
        self._resume = resume
        self._prefix = _digest((os.getcwd(), shard and (shard.index, shard.count)))
        self._file: BinaryIO | None = None
        self.path: Path | None = None
        self.edited = ""  # a file of outside code that has changed since the interrupted run

    def open(self, header: JournalHeader, outside_ops: Collection[str]) -> dict[CellAddress, Cell]:
        """Start the journal, and return the cells that are done already.

        Those of `outside_ops`, which call code outside torch, count only if none of that code has been edited.
        """
        if self._output:
            self.path = earlier = self._output.with_name(f"{self._output.name}.resume")
        else:
            cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "opcheck"
            self.path = cache / f"{self._prefix}-{_digest((header.grid, [name for name, _ in header.sites]))}.resume"
            earlier = self.path if self.path.exists() else next(cache.glob(f"{self._prefix}-*.resume"), self.path)
        done, stamps = _read(earlier, header) if self._resume and earlier.exists() else ({}, {})
        self.edited = next((file for file, stamp in stamps.items() if stamp_of(file) != stamp), "")
        if self.edited:
            stamps = {}
        # An unknown cell may come from a module that could not be imported, and so left no stamp.
        done = {
            key: cell
            for key, cell in done.items()
            if key[1] not in outside_ops or (stamps and cell.status is not Status.UNKNOWN)
        }
        with contextlib.suppress(OSError, OpcheckError):  # a read-only home costs the means to resume, not the run
            self.path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self.path, msgspec.json.Encoder().encode_lines([header, stamps, *done.items()]).decode())
            self._file = self.path.open("ab", buffering=0)
        return done

    @property
    def is_open(self) -> bool:
        """Return whether finished cells are being saved."""
        return self._file is not None

    def add(self, key: CellAddress, cell: Cell) -> None:
        self._append((key, cell))

    def add_stamps(self, stamps: dict[str, str]) -> None:
        self._append(stamps)

    def _append(self, record: object) -> None:
        if self._file:
            with contextlib.suppress(OSError, UnicodeError):
                self._file.write(msgspec.json.encode(record) + b"\n")

    def discard(self) -> None:
        """Delete the journal. Call this only after the report has been written."""
        if self._file and self.path:
            self._file.close()
            self._file = None
            self.path.unlink(missing_ok=True)


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:12]


def _read(path: Path, header: JournalHeader) -> tuple[dict[CellAddress, Cell], dict[str, str]]:
    """Return a journal's cells, and the stamps of the outside code that gave them."""
    first, _, rest = path.read_bytes().partition(b"\n")
    if not rest.strip(b"{}\n"):
        return {}, {}
    refusal = f"cannot resume from {path}: {{}}. Leave out --resume to start again"
    try:
        earlier = msgspec.json.decode(first, type=JournalHeader)
    except msgspec.DecodeError as error:
        raise OpcheckError(refusal.format(f"it is damaged ({error})")) from None
    if earlier.grid != header.grid or [name for name, _ in earlier.sites] != [name for name, _ in header.sites]:
        raise OpcheckError(refusal.format("the grid or the options have changed"))
    for (name, old), (_, new) in zip(earlier.sites, header.sites, strict=True):
        if changes := [f"{key} {old.get(key)} to {new.get(key)}" for key in old | new if old.get(key) != new.get(key)]:
            raise OpcheckError(refusal.format(f"the environment of {name} has changed ({', '.join(changes)})"))
    done: dict[CellAddress, Cell] = {}
    stamps: dict[str, str] = {}
    decoder = msgspec.json.Decoder(tuple[CellAddress, Cell] | dict[str, str])
    for line in rest.splitlines():
        with contextlib.suppress(msgspec.DecodeError, UnicodeError):  # cut short by the kill: that cell is done again
            record = decoder.decode(line)
            if isinstance(record, dict):
                stamps = record | stamps  # a file may have been edited during the run, so its first stamp counts
            else:
                done[record[0]] = record[1]
    return done, stamps
