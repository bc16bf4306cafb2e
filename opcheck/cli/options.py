"""Options that several commands share, and their shell completion."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Any

import typer

from opcheck.core.devices import DEVICE_TYPES
from opcheck.core.dtypes import DTYPES, GROUPS
from opcheck.core.errors import OpcheckError
from opcheck.core.names import bundled_catalogue
from opcheck.core.status import Status


def completing(names: Callable[[], Iterable[str]]) -> Callable[[str], list[str]]:
    def complete(incomplete: str) -> list[str]:
        return [name for name in names() if name.startswith(incomplete)]

    return complete


def option(flag: str, metavar: str, text: str, names: Callable[[], Iterable[str]] | None = None, **more: Any) -> Any:
    completion = completing(names) if names else None
    return typer.Option(*flag.split(), metavar=metavar, help=text, autocompletion=completion, **more)


def format_option(formats: Sequence[str]) -> Any:
    return option("--format -f", "FORMAT", f"{', '.join(formats)}. Default: {formats[0]}.", lambda: formats)


def statuses() -> list[str]:
    return [status.value for status in Status]


def target_names() -> list[str]:
    from opcheck.knowledge.targets import bundled_names

    return [*bundled_names(), "npu"]


def operator_names() -> list[str]:
    return sorted(bundled_catalogue().base)


def _matrices() -> Iterable[str]:
    from opcheck.core.matrix import shipped_matrices

    return shipped_matrices()


def _a_number(seconds: float | None) -> float | None:
    if seconds and math.isnan(seconds):
        raise OpcheckError("--timeout must be a number of seconds")
    return seconds


Names = list[str] | None
Ops = Annotated[Names, option("--op", "NAME", "An operator or a glob.", operator_names)]
Dtypes = Annotated[Names, option("--dtype", "D", "A dtype, or a group such as floating.", lambda: [*DTYPES, *GROUPS])]
Devices = Annotated[
    Names, option("--device", "D", "cuda, npu:1, npu:0-3, ... Default: cpu, cuda and npu.", lambda: DEVICE_TYPES)
]
MatrixName = Annotated[
    str | None, option("--matrix", "NAME_OR_FILE", "A YAML file, or arange, basics, casts, all, ...", _matrices)
]
Pythons = Annotated[Names, option("--python", "PATH", "Probe this environment in place of the current one.")]
Outputs = Annotated[Names, option("--output -o", "FILE", "Also write this file, in the format of its extension.")]
Timeout = Annotated[
    float | None,
    option(
        "--timeout",
        "SECONDS",
        "The time that one cell may take. The default is 120 on cpu and cuda, and 900 on other devices.",
        min=0.001,
        callback=_a_number,
    ),
]
Jobs = Annotated[int | None, option("--jobs -j", "N", "The number of workers for each target.", min=1, max=256)]
Resume = Annotated[bool, typer.Option("--resume", help="Continue a run that was interrupted.")]
Verbose = Annotated[bool, typer.Option("--verbose", "-v", help="Show every detail.")]
