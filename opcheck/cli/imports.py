"""`opcheck import`: builds documented targets."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from opcheck.cli.options import Names, Verbose, option
from opcheck.cli.output import note
from opcheck.core.bundled import file_name
from opcheck.core.files import check_writable, to_json, write_atomically
from opcheck.core.report import Report, Target
from opcheck.core.text import split_commas

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Build documented targets from published sources.")
Destination = Annotated[
    Path | None, option("--output -o", "PATH", "A JSON file, or a folder for one file a target. Default: print it.")
]


@app.command()
def ascend(
    tables: Annotated[Path, typer.Argument(help="docs/zh/api/native_api of Ascend/pytorch, or one release's folder.")],
    wheel: Annotated[Path, option("--wheel", "PATH", "A torch_npu wheel, or the folder it was unpacked in.")],
    revision: Annotated[str, option("--revision", "REV", "The commit of the tables, for links.")] = "master",
    output: Destination = None,
    verbose: Verbose = False,
) -> None:
    """From Huawei's API tables and torch_npu's kernel list."""
    from opcheck.importers.ascend import import_ascend

    _check(output)
    _save(import_ascend(tables, wheel, revision, note, verbose), output)


@app.command()
def opinfo(
    device: Annotated[Names, option("--device", "D", "cuda or mps. Default: both.", lambda: ("cuda", "mps"))] = None,
    output: Destination = None,
) -> None:
    """From the dtypes that the installed torch's OpInfo declares."""
    from opcheck.importers.opinfo import import_opinfo

    _check(output)
    _save(import_opinfo(split_commas(device) or ["cuda", "mps"], note), output)


@app.command(hidden=True)
def names(folder: Path) -> None:
    """For maintainers: rewrite opinfo.json and aten.json in opcheck/core/data from the installed torch."""
    from opcheck.importers.survey import surveyor

    with surveyor() as ask:
        write_atomically(folder / "opinfo.json", to_json(ask("catalogue")["entries"], depth=1))
        write_atomically(folder / "aten.json", to_json(ask("survey_names")["names"], depth=1))


def _check(output: Path | None) -> None:
    if output and not output.is_dir():
        check_writable(output)


def _save(targets: Iterable[Target], output: Path | None) -> None:
    if output and output.is_dir():
        for target in targets:
            Report(targets=(target,)).save(output / file_name(target))
            note(f"wrote {output / file_name(target)}")
    elif output:
        Report(targets=tuple(targets)).save(output)
    else:
        print(Report(targets=tuple(targets)).to_json(), end="")
