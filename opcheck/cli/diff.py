from pathlib import Path
from typing import Annotated, Any

import typer

from opcheck.cli.options import Dtypes, Ops, Outputs, Verbose, format_option, option
from opcheck.cli.output import Output
from opcheck.core.dtypes import parse_dtypes
from opcheck.core.text import split_commas

FORMATS = ("table", "markdown", "json")


def diff(
    old: Annotated[str, typer.Argument(metavar="OLD", help="Name the report or bundled target to start from.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="Name the report or bundled target to compare it with.")],
    op: Ops = None,
    dtype: Dtypes = None,
    trace: Annotated[
        Path | None, option("--trace", "FILE", "Keep only the cells that the program in this trace uses.")
    ] = None,
    old_target: Annotated[str | None, option("--old-target", "NAME", "Use only this target of OLD.")] = None,
    new_target: Annotated[str | None, option("--new-target", "NAME", "Use only this target of NEW.")] = None,
    format: Annotated[str | None, format_option(FORMATS)] = None,
    output: Outputs = None,
    verbose: Verbose = False,
) -> None:
    """Show what was gained, lost and no longer covered.

    Targets of the same type of device are compared. If each side has only one target, those two are compared. The exit
    code is 1 if a supported cell now has another known status. An entry that only left the vendor's documents does not
    count as lost.
    """
    from opcheck.core.trace import read_trace
    from opcheck.knowledge.diff import diff as compare
    from opcheck.knowledge.selection import Selection, only_target
    from opcheck.knowledge.targets import load_targets
    from opcheck.render import diff as formats

    out = Output(FORMATS, format, output, inputs=[old, new, trace])
    result = compare(
        only_target(load_targets([old]), old_target, old),
        only_target(load_targets([new]), new_target, new),
        Selection(split_commas(op), parse_dtypes(split_commas(dtype))),
        read_trace(trace) if trace else None,
    )

    def render(kind: str, width: int) -> Any:
        if kind == "table":
            return formats.terminal(result, width, verbose)
        return getattr(formats, kind)(result)

    out.write(render)
    raise typer.Exit(1 if result.count("lost") else 0)
