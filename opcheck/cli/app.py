"""The `opcheck` command. Each command imports what it needs when it runs, so that the others start quickly."""

import os
import signal
import sys
from typing import Annotated

import typer

from opcheck.cli import contribute, diff, explain, fix, gate, imports, listings, render, run, trace
from opcheck.cli.output import surviving_a_closed_pipe
from opcheck.cli.settings import Setting, apply_settings, settings_at_fault
from opcheck.core.errors import OpcheckError
from opcheck.core.text import printable
from opcheck.core.version import VERSION

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    run.run,
    render.render,
    diff.diff,
    explain.explain,
    trace.trace,
    gate.gate,
    fix.fix,
    contribute.contribute,
):
    app.command()(command)
for listing in (listings.devices, listings.ops, listings.dtypes):
    app.command()(listing)
app.add_typer(imports.app, name="import")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"opcheck {VERSION}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Does this PyTorch operator, in this dtype, work on this device? And what will stop my program there?

    \b
      opcheck run --op arange               probe an operator
      opcheck explain sdpa --target 910B    see an answer with its evidence
      opcheck gate train.py --target npu    find the lines that an NPU would refuse
      opcheck fix train.py --target npu     write the patch that ports them

    The exit code is 0 if nothing blocks, 1 if a check found something, and 2 if opcheck could not do the job.
    """
    if not context.resilient_parsing:
        apply_settings(context)


def main() -> None:
    for name in ("SIGTERM", "SIGHUP"):  # so that workers and traced jobs are cleaned up
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) is not signal.SIG_IGN:
            signal.signal(getattr(signal, name), lambda number, _: sys.exit(128 + number))
    sys.stdout, sys.stderr = map(surviving_a_closed_pipe, (sys.stdout, sys.stderr))
    settings: list[Setting] = []
    try:
        app(prog_name="opcheck", obj=settings)
    except OpcheckError as error:
        for index, line in enumerate([*str(error).split("\n"), *settings_at_fault(str(error), settings)]):
            print(printable(line if index and line.startswith(" ") else f"error: {line}"), file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        print(printable(f"error: {error}"), file=sys.stderr, flush=True)
        os._exit(2)  # a full disk would fail the last flush as well
