"""What the user asked to run: a script, a notebook, a module, a command or a model."""

import importlib.util
import json
import os
import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from opcheck.core.commands import without_arguments
from opcheck.core.dtypes import parse_dtypes
from opcheck.core.errors import OpcheckError
from opcheck.core.files import MAX_JSON_BYTES, read_bytes
from opcheck.core.text import path_as_text
from opcheck.rehearsal.firewall.allowed import Server

_BUNDLED_PROGRAMS = Path(__file__).parents[1] / "tracer" / "launch"
_RUN_OTHER_CODE = ("pytest", "unittest", "torch", "accelerate", "coverage", "deepspeed")
_MODEL_DTYPES = ("float16", "bfloat16", "float32", "float64")


class Program(NamedTuple):
    name: str  # in a trace
    command: list[str]
    user_code: tuple[str, ...] = ()  # its script or its package, which is the user's own code even if it is installed
    is_model: bool = False
    allowed: tuple[Server, ...] = ()  # the servers that the user lets it change


def program_from(words: Sequence[str], module: str | None) -> Program:
    """Return the program that the words on the command line name."""
    if module:
        return Program(f"-m {module}", [sys.executable, "-m", module, *words], _folders_of(module))
    if not words:
        raise OpcheckError("name a script, a notebook, a module with -m, a model with --model, or a command after --")
    first = words[0]
    path = Path(words[0])
    name = path_as_text(Path(os.path.relpath(first)).as_posix())
    if path.is_file() and path.suffix.lower() == ".ipynb":
        return _notebook(name, words)
    if path.is_file() and (path.suffix.lower() in (".sh", ".bash") or _is_shell_script(path)):
        return Program(name, ["bash", *words])
    if path.is_file() and not _is_binary(path):
        return Program(name, [sys.executable, *words], (os.path.abspath(first),))
    # A tool beside this Python is found even if its environment has not been activated.
    found = shutil.which(first) or shutil.which(first, path=os.path.dirname(sys.executable))
    if not found:
        raise OpcheckError(f"cannot read {first}: there is no such file or command")
    is_python_module = path.name.startswith("python") and "-m" in words[1:3] and words[-1] != "-m"
    user_code = _folders_of(words[words.index("-m") + 1]) if is_python_module else ()
    return Program(without_arguments(words), [found, *words[1:]], user_code)


class BaselineProgram(NamedTuple):
    """The program that --baseline names."""

    program: Program
    scripts: tuple[str, str] = ("", "")  # its script, and the script of the user's program that this stands for


def baseline_program(text: str, words: Sequence[str], module: str | None) -> BaselineProgram:
    """Return the program that --baseline names.

    A file takes the place of the program's own script, with the same launcher and arguments. Other text is a command.
    """
    if os.path.isdir(text):
        raise OpcheckError(f"--baseline {text} is a folder; name the script in it")
    position = None if module else _position_of_script(words)
    if not os.path.isfile(text):
        baseline_words = _split_command(text)
    elif module:
        baseline_words = [text, *words]
    elif position is None:
        baseline_words = [text]
    else:
        baseline_words = [*words[:position], text, *words[position + 1 :]]
    program = program_from(baseline_words, None)
    baseline_position = _position_of_script(baseline_words)
    if position is None or baseline_position is None:
        return BaselineProgram(program)
    scripts = _relative(baseline_words[baseline_position]), _relative(words[position])
    return BaselineProgram(program, scripts)


def _split_command(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise OpcheckError(f"--baseline is neither a file nor a command: {error}") from None


def _relative(path: str) -> str:
    return os.path.relpath(os.path.realpath(path))


def _position_of_script(words: Sequence[str]) -> int | None:
    for position, word in enumerate(words):
        if os.path.isfile(word) and word.lower().endswith((".py", ".sh", ".ipynb")):
            return position
    return None


def model_program(name: str, dtype: str | None, trusts_code: bool, tokens: int | None) -> Program:
    """Return the program that generates and trains with a Hugging Face model, built from its config."""
    if not importlib.util.find_spec("transformers"):
        raise OpcheckError("--model needs transformers: pip install transformers")
    dtypes = parse_dtypes([dtype]) if dtype else [""]
    if dtype and (len(dtypes) != 1 or dtypes[0] not in _MODEL_DTYPES):
        raise OpcheckError(f"a model's --dtype must be one of {', '.join(_MODEL_DTYPES)}")
    if os.path.isdir(name) and not Path(name, "config.json").is_file():
        raise OpcheckError(f"--model {name}: the folder has no config.json")
    shown = name
    if os.path.isdir(name):
        shown = Path(os.path.relpath(name), "config.json").as_posix()
    elif os.path.exists(name):
        shown = Path(os.path.relpath(name)).as_posix()
    trust = "trust" if trusts_code else ""
    command = [sys.executable, str(_BUNDLED_PROGRAMS / "model.py"), name, dtypes[0], trust, str(tokens or "")]
    return Program(shown, command, is_model=True)


def _notebook(name: str, words: Sequence[str]) -> Program:
    notebook_cells(Path(words[0]))
    if not importlib.util.find_spec("IPython"):
        raise OpcheckError(f"running {name} needs IPython: pip install ipython")
    return Program(name, [sys.executable, str(_BUNDLED_PROGRAMS / "notebook.py"), *words])


def notebook_cells(path: Path) -> dict[int, str]:
    """Return the source of each code cell, by its number among all the cells."""
    try:
        cells = enumerate(json.loads(read_bytes(path, MAX_JSON_BYTES))["cells"], 1)
        return {number: "".join(cell["source"]) for number, cell in cells if cell["cell_type"] == "code"}
    except (ValueError, KeyError, TypeError, RecursionError):
        raise OpcheckError(f"{path} is not a Jupyter notebook of format 4") from None


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(256)


def _is_shell_script(path: Path) -> bool:
    first_line = _start_of(path).partition(b"\n")[0]
    return first_line.startswith(b"#!") and b"sh" in first_line and b"python" not in first_line and path.suffix != ".py"


def _is_binary(path: Path) -> bool:
    return os.access(path, os.X_OK) and b"\0" in _start_of(path) and path.suffix != ".py"


def _folders_of(module: str) -> tuple[str, ...]:
    """Return where an installed module is. It counts as the user's code, unless it only runs other code."""
    top = module.partition(".")[0]
    spec = importlib.util.find_spec(top) if top.isidentifier() and top not in _RUN_OTHER_CODE else None
    if not spec:
        return ()
    return tuple(spec.submodule_search_locations or [spec.origin or ""])
