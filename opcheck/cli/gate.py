from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer

from opcheck.cli.options import (
    MaxCalls,
    MaxSeconds,
    Module,
    Names,
    Outputs,
    format_option,
    option,
    statuses,
    target_names,
)
from opcheck.cli.output import Output, note, paths_or_names
from opcheck.core.errors import OpcheckError
from opcheck.core.files import check_writable
from opcheck.core.status import BLOCKING, parse_statuses
from opcheck.core.text import plural, split_commas

FORMATS = ("table", "markdown", "json", "junit", "sarif", "github")
DEFAULT_WAIVERS = Path("opcheck-waivers.yaml")


def gate(
    program: Annotated[
        Names, typer.Argument(metavar="SCRIPT|TRACE|MATRIX [-- ARGS]", help="A .py, a .json or a .yaml file.")
    ] = None,
    module: Module = None,
    target: Annotated[
        Names, option("--target -t", "NAME_OR_REPORT", "npu, atlas-a3, cuda, mps, ... or a report.", target_names)
    ] = None,
    fail_on: Annotated[
        Names, option("--fail-on", "STATUS", "What blocks, in place of unsupported, wrong, crash, timeout.", statuses)
    ] = None,
    waivers: Annotated[Path | None, option("--waivers", "FILE", "Findings that are accepted.")] = None,
    write_waivers: Annotated[
        bool, typer.Option("--write-waivers", help="Add today's blocking findings to the waivers file.")
    ] = False,
    list_unknown: Annotated[bool, typer.Option("--list-unknown", help="List the calls with no answer.")] = False,
    max_calls: MaxCalls = None,
    max_seconds: MaxSeconds = None,
    format: Annotated[str | None, format_option(FORMATS)] = None,
    output: Outputs = None,
) -> None:
    """Find the lines of a program that a target would not run.

    The program runs unmodified on what this machine has, and its own output goes to standard error. Exits 1 if a
    finding blocks, and 2 if the program fails or none of its computing calls gets an answer.
    """
    from opcheck.gate import findings
    from opcheck.gate.program import calls_of
    from opcheck.gate.waivers import Waiver, add_waivers, read_waivers
    from opcheck.knowledge.targets import load_targets

    names = paths_or_names(target)
    if not names:
        raise OpcheckError(f"name a --target: a report, or one of {', '.join(target_names())}")
    out = Output(FORMATS, format, output, inputs=[*names, waivers, *(program or [])[:1]])
    targets = load_targets(names).targets
    blocking = parse_statuses(split_commas(fail_on)) or BLOCKING
    if write_waivers:
        check_writable(waivers := waivers or DEFAULT_WAIVERS)
    accepted = read_waivers(waivers) if waivers and (waivers.exists() or not write_waivers) else []
    trace = calls_of(program or [], module, targets, max_calls, max_seconds)
    verdict = findings.check(trace, targets, blocking, accepted)
    if waivers and write_waivers:
        new = {
            Waiver(op=f.op, dtype=f.offending, target=f.target, path=f.file, reason=f"accepted as {f.status}"): None
            for f in verdict.blocking
        }
        add_waivers(waivers, list(new))
        note(f"added {plural(len(new), 'waiver')} to {waivers}; give each a reason, and pass --waivers {waivers}")
        verdict = findings.check(trace, targets, blocking, [*accepted, *new])

    def render(kind: str, width: int) -> Any:
        if kind == "table":
            return import_module("opcheck.render.gate_terminal").render(verdict, width, list_unknown)
        if kind == "json":
            return import_module("opcheck.render.verdict").json(verdict)
        writer = import_module(f"opcheck.render.{'gate_markdown' if kind == 'markdown' else kind}")
        return writer.render(verdict) if kind == "junit" else writer.render(verdict, list_unknown)

    out.write(render)
    if verdict.errors and out.format != "table":
        raise OpcheckError("\n".join(verdict.errors))
    raise typer.Exit(verdict.exit_code)
