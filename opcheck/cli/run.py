import contextlib
import math
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated

import typer

from opcheck.cli.options import Devices, Dtypes, MatrixName, Ops, Outputs, Pythons, format_option, option
from opcheck.cli.output import REPORT_FORMATS, Output, note, paths_or_names
from opcheck.core.errors import OpcheckError
from opcheck.core.matrix import Matrix, load_matrix
from opcheck.core.shards import parse_shard
from opcheck.core.text import split_commas
from opcheck.core.trace import read_trace
from opcheck.probe.journal import Journal
from opcheck.probe.plan import Options
from opcheck.probe.run import Observer, probe


def run(
    op: Ops = None,
    matrix: MatrixName = None,
    trace: Annotated[Path | None, option("--trace", "FILE", "Replay a trace's own calls.")] = None,
    dtype: Dtypes = None,
    device: Devices = None,
    backward: Annotated[bool, typer.Option("--backward", help="Give gradients a verdict too.")] = False,
    no_compare: Annotated[bool, typer.Option("--no-compare", help="Do not compare values with the CPU's.")] = False,
    every_sample: Annotated[bool, typer.Option("--every-sample", help="Run all of OpInfo's samples.")] = False,
    measured_only: Annotated[
        bool, typer.Option("--measured-only", help="Use no bundled target; exit 2 if a named device is absent.")
    ] = False,
    timeout: Annotated[
        float | None, option("--timeout", "SECONDS", "For one cell. Default: 120 on cpu and cuda, else 900.", min=0.001)
    ] = None,
    jobs: Annotated[int | None, option("--jobs -j", "N", "Workers for each target.", min=1, max=256)] = None,
    python: Pythons = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with an interrupted run.")] = False,
    shard: Annotated[str | None, option("--shard", "I/N", "Probe part I of N, counted from 1.")] = None,
    ray: Annotated[str | None, option("--ray", "ADDRESS", "Probe on this Ray cluster.")] = None,
    format: Annotated[str | None, format_option(REPORT_FORMATS)] = None,
    output: Outputs = None,
    verbose: Annotated[bool, typer.Option("--verbose", "-v", help="Show every reason, with code for it.")] = False,
) -> None:
    """Probe operators across dtypes and devices.

    List options repeat or take commas, and flags override the matrix. A device that is absent is filled from its
    bundled target, and its column says so. The exit code is 0 whatever the cells say.
    """
    out = Output(REPORT_FORMATS, format, output, inputs=[trace, matrix])
    grid = (load_matrix(matrix) if matrix else Matrix()).overridden(*map(split_commas, (op, dtype, device)))
    if not grid.ops and not trace:
        raise OpcheckError("say what to probe, with --op arange, --matrix basics or --trace FILE")
    if trace and (op or dtype):
        raise OpcheckError("--trace replays the program's own operators and dtypes, so it takes no --op or --dtype")
    if ray and (shard or resume):
        raise OpcheckError("with --ray, Ray does the sharding and the retries: leave out --shard and --resume")
    if timeout and math.isnan(timeout):
        raise OpcheckError("--timeout must be a number of seconds")
    options = Options(
        backward=backward,
        compare=not no_compare,
        every_sample=every_sample,
        timeout=timeout,
        jobs=jobs,
        pythons=tuple(paths_or_names(python)),
        shard=parse_shard(shard) if shard else None,
        measured_only=measured_only,
    )
    replayed = read_trace(trace) if trace else None
    if replayed and replayed.failure:
        note(f"the trace is incomplete, and so is this report: {replayed.failure}")
    for gap in replayed.notes if replayed else ():
        note(f"the trace may be incomplete: {gap}" if "not traced" in gap or "not be traced" in gap else gap)
    journal = Journal(next((path for path in out.files if path.suffix), None), options.shard, resume)
    try:
        with _observer() as observer:
            if ray:
                from opcheck.probe.cluster import probe_on_ray

                outcome = probe_on_ray(ray, grid, options, replayed, observer)
            else:
                outcome = probe(grid, options, replayed, journal, observer)
    except KeyboardInterrupt:
        note("interrupted" + ("; add --resume to the same command to do the rest" if journal.is_open else ""))
        raise typer.Exit(130) from None
    with contextlib.suppress(BrokenPipeError):  # the reader has all that it wanted
        out.write_report(outcome.report, verbose)
    journal.discard()
    if measured_only and grid.devices and outcome.unprobed:
        raise OpcheckError(f"--measured-only: {', '.join(outcome.unprobed)} cannot be probed here")


class _Progress(Observer):
    """Notes always; a bar on a terminal, for a grid that takes a while."""

    def __init__(self, stack: contextlib.ExitStack) -> None:
        self._stack = stack
        self._update: Callable[..., None] | None = None

    def note(self, message: str) -> None:
        note(message)

    def advance(self, target: str, done: int, total: int) -> None:
        if self._update is None and sys.stderr.isatty() and (total > 30 or target != "cpu"):
            from rich.console import Console
            from rich.progress import MofNCompleteColumn, Progress

            bar = Progress(
                *Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True), transient=True
            )
            task = self._stack.enter_context(bar).add_task(target)
            self._update = lambda **state: bar.update(task, **state)
        if self._update:
            self._update(description=target, completed=done, total=total)


@contextlib.contextmanager
def _observer() -> Iterator[Observer]:
    with contextlib.ExitStack() as stack:
        yield _Progress(stack)
