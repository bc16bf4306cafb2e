"""Gets the calls to check: from a program that it runs in a child process, from a trace, or from a matrix."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from opcheck.core.children import child_command, exit_description, kill_with_descendants
from opcheck.core.errors import OpcheckError
from opcheck.core.matrix import load_matrix, shipped_matrices
from opcheck.core.report import Target
from opcheck.core.trace import Trace, read_trace
from opcheck.gate.records import assemble
from opcheck.gate.requirements import required_calls

STANDARD_ERROR = 2


def calls_of(
    words: Sequence[str],
    module: str | None,
    targets: Sequence[Target],
    max_calls: int | None,
    max_seconds: float | None,
) -> Trace:
    path = Path(words[0] if words and not module else "")
    is_matrix = path.suffix.lower() in (".yaml", ".yml") or (
        str(path).lower() in shipped_matrices() and not path.is_file()
    )
    if not is_matrix and path.suffix.lower() not in (".json", ".trace") and not _starts_as_json(path):
        return trace_program(words, module, max_calls, max_seconds)
    if len(words) > 1:
        raise OpcheckError(f"only a program takes arguments, and {path} is not one: {' '.join(words[1:])}")
    return required_calls(load_matrix(path), targets, words[0]) if is_matrix else read_trace(path)


def _starts_as_json(path: Path) -> bool:
    """A trace under any other name must still never be run as Python."""
    if path.suffix.lower() == ".py" or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4096).lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith((b"{", b"["))


def trace_program(words: Sequence[str], module: str | None, max_calls: int | None, max_seconds: float | None) -> Trace:
    """The program's own output goes to standard error, so that it never mixes into a result."""
    if not words and not module:
        raise OpcheckError("name a script, or a module with -m")
    script, arguments = ("", words) if module else (words[0], words[1:])
    if script and not os.path.isfile(script):
        hint = "; name the script itself, without python" if script.startswith("python") else ""
        raise OpcheckError(f"cannot read {script}: no such file{hint}")
    with tempfile.TemporaryDirectory(prefix="opcheck-", ignore_cleanup_errors=True) as folder:
        settings = {
            "script": script,
            "module": module,
            "arguments": list(arguments),
            "root": os.getcwd(),
            "folder": folder,
            "parent": os.getpid(),
            "max_calls": max_calls,
            "max_seconds": max_seconds,
        }
        command = child_command(sys.executable, "opcheck.tracer.main", json.dumps(settings))
        process = subprocess.Popen(command, stdout=STANDARD_ERROR, start_new_session=True)
        try:
            failure = f"the program {exit_description(process.returncode)}" if process.wait() else ""
        except KeyboardInterrupt:
            failure = "the program was interrupted"
        finally:
            kill_with_descendants(process)
        name = f"-m {module}" if module else Path(os.path.relpath(script)).as_posix()
        return assemble(_records(Path(folder)), name, failure)


def _records(folder: Path) -> Iterator[dict[str, Any]]:
    for part in sorted(folder.iterdir(), key=lambda path: int(path.name)):
        with part.open("rb") as lines:
            yield from (json.loads(line) for line in lines if line.endswith(b"\n"))  # a kill can cut the last short
