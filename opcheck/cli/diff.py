from pathlib import Path
from typing import Annotated, Any

import typer

from opcheck.cli.options import Dtypes, Ops, Outputs, Verbose, format_option, option
from opcheck.cli.output import Output
from opcheck.core.dtypes import parse_dtypes
from opcheck.core.text import split_commas

FORMATS = ("table", "markdown", "json")


def diff(
    old: Annotated[str, typer.Argument(metavar="OLD", help="A report file, or a bundled target.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="Another.")],
    op: Ops = None,
    dtype: Dtypes = None,
    trace: Annotated[Path | None, option("--trace", "FILE", "Keep only what this program uses.")] = None,
    old_target: Annotated[str | None, option("--old-target", "NAME", "Only this target of OLD.")] = None,
    new_target: Annotated[str | None, option("--new-target", "NAME", "Only this target of NEW.")] = None,
    format: Annotated[str | None, format_option(FORMATS)] = None,
    output: Outputs = None,
    verbose: Verbose = False,
) -> None:
    """Show what was gained, lost and no longer covered.

    Targets pair by device type, or as the only one on each side. Exits 1 on a loss: supported becoming any other known
    status. An entry that merely left the vendor's documents is no loss.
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
        return formats.terminal(result, width, verbose) if kind == "table" else getattr(formats, kind)(result)

    out.write(render)
    raise typer.Exit(1 if result.count("lost") else 0)
