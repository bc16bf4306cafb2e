"""Keeps `--output` from replacing a program, or anything else that the command reads."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from opcheck.core.errors import OpcheckError

_SOURCE_SUFFIXES = (".py", ".ipynb", ".sh", ".bash", ".cu", ".toml", ".yaml", ".yml")  # no result has one of these
# Each format of a verdict, and a trace, has one of these near its start or its end.
_MARK_OF_A_RESULT = re.compile(
    rb'\A\{\s*"format": \d+,\s*"(checked|program)"|\A### opcheck gate\n|<title>opcheck gate: |name"?[=:] ?"opcheck"'
    rb"|\d blocking, (.*(unknown|was checked)|[\d,]+ warning[^:]{0,100})\.\n\Z"
)
_ENDS_OF_A_FILE = 4096  # bytes


def check_replaces_no_input(outputs: Iterable[Path], inputs: Iterable[str | Path | None]) -> None:
    """Raise an error if an output is one of the inputs under any name, or is a script or a file of settings."""
    existing = [path for path in outputs if path.is_file()]
    if not existing:
        return
    files = [given for given in inputs if given and os.path.isfile(given)]
    for path in existing:
        is_source = path.resolve().suffix.lower() in _SOURCE_SUFFIXES
        if is_source or any(map(path.samefile, files)):
            raise OpcheckError(f"--output {path} would overwrite an input")


def named_by(words: Sequence[str], model: str | None) -> Iterator[str]:
    """Yield what may be a file in a program's command line, such as the value in `--config=a.json`."""
    for word in words:
        yield from (word, word.partition("=")[2])
    if model:
        yield from (model, os.path.join(model, "config.json"))


def holding_other_content(outputs: Iterable[Path]) -> list[Path]:
    """Return the outputs that exist and are not earlier results. A program that reads one has it as an input."""
    return [path for path in outputs if path.is_file() and path.stat().st_size and not _is_a_result(path)]


def _is_a_result(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(_ENDS_OF_A_FILE)
        file.seek(max(path.stat().st_size - _ENDS_OF_A_FILE, 0))
        return _MARK_OF_A_RESULT.search(start + file.read()) is not None


def refusal_for(read: Iterable[Path]) -> OpcheckError:
    """Return the error for outputs that the program has read."""
    return OpcheckError("\n".join(f"--output {path} was not written, since the program reads it" for path in read))
