from pathlib import Path
from typing import Annotated

import typer

from opcheck.cli import overwrites
from opcheck.cli.options import Names, Outputs, format_option, option, statuses, target_names
from opcheck.cli.output import Output, note, paths_or_names
from opcheck.cli.programs import (
    Allow,
    Cards,
    Have,
    KeepWrites,
    MaxCalls,
    MaxSeconds,
    Model,
    ModelDtype,
    Module,
    NoWeights,
    PortingOption,
    TrustRemoteCode,
    chosen_program,
    compared_values,
    launcher_for,
)
from opcheck.core.errors import OpcheckError
from opcheck.core.files import check_writable
from opcheck.core.sizes import parse_size
from opcheck.core.status import BLOCKING, Status, parse_statuses
from opcheck.core.text import plural, split_commas
from opcheck.render.formats import View, format_names, render_as

FORMATS = format_names("verdicts")
DEFAULT_WAIVERS = Path("opcheck-waivers.yaml")


def gate(
    program: Annotated[
        Names,
        typer.Argument(
            metavar="PROGRAM|TRACE|MATRIX|FOLDER [-- ARGS]",
            help="A script, a notebook or a command is run. A .json trace, a .yaml matrix or a folder is only read.",
        ),
    ] = None,
    module: Module = None,
    model: Model = None,
    dtype: ModelDtype = None,
    trust_remote_code: TrustRemoteCode = False,
    target: Annotated[
        Names,
        option(
            "--target -t", "NAME_OR_REPORT", "Name a target such as 910B, cuda, mps or xpu, or a report.", target_names
        ),
    ] = None,
    fail_on: Annotated[
        Names,
        option(
            "--fail-on",
            "STATUS",
            "Block on these statuses. The default is unsupported, wrong, crash and timeout.",
            statuses,
        ),
    ] = None,
    waivers: Annotated[Path | None, option("--waivers", "FILE", "Accept the findings that this file lists.")] = None,
    write_waivers: Annotated[
        bool, typer.Option("--write-waivers", help="Add today's blocking findings to the waivers file.")
    ] = False,
    speed: Annotated[
        bool, typer.Option("--speed", help="Also list what will be slow, with its replacement. That does not block.")
    ] = False,
    compare: Annotated[
        bool, typer.Option("--compare", help="Also run the job as CUDA would, and block where the numbers part.")
    ] = False,
    baseline: Annotated[
        str | None, option("--baseline", "PROGRAM", "Compare with this program, such as the one from before the port.")
    ] = None,
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="Show every cause and every finding, and not only one screen.")
    ] = False,
    list_unknown: Annotated[
        bool,
        typer.Option(
            "--list-unknown", help="List the calls that have no answer, and the limits that were not checked."
        ),
    ] = False,
    exclude: Annotated[
        Names, option("--exclude", "GLOB", "Leave these out when a folder is read, as well as what git ignores.")
    ] = None,
    no_weights: NoWeights = False,
    memory: Annotated[
        str | None,
        option(
            "--memory", "SIZE", "Block if one card needs more than this, such as 32GB. The default is the largest card."
        ),
    ] = None,
    porting: PortingOption = "auto",
    have: Have = None,
    keep_writes: KeepWrites = False,
    allow: Allow = None,
    cards: Cards = 1,
    max_calls: MaxCalls = None,
    max_seconds: MaxSeconds = None,
    format: Annotated[str | None, format_option(FORMATS)] = None,
    output: Outputs = None,
) -> None:
    """Find what would stop a program on a target.

    The program runs unmodified and sees the target's device, which is emulated if it is absent. The run is a rehearsal,
    which changes none of your files and no server. The program's own output goes to standard error. The exit code is 1
    if a finding blocks, and 2 if the program fails or nothing could be checked.

    \b
      opcheck gate train.py --target npu
      opcheck gate --target npu -- torchrun --nproc_per_node=8 train.py
      opcheck gate --model Qwen/Qwen3-32B --target npu --memory 64GB
      opcheck gate . --target npu
    """
    from msgspec.structs import replace

    from opcheck.core.trace import Trace
    from opcheck.gate.inputs import files_behind, stored_trace, traces_of, with_builds
    from opcheck.gate.porting import parse_porting
    from opcheck.gate.program import baseline_program
    from opcheck.gate.verdict import check
    from opcheck.gate.waivers import add_waivers, read_waivers, waiver_for
    from opcheck.gate.writes import Writes
    from opcheck.knowledge.targets import load_targets
    from opcheck.knowledge.uses import parse_builds
    from opcheck.rehearsal.refusals import Refusals

    names, words = paths_or_names(target), program or []
    if not names:
        raise OpcheckError(f"name a --target: a report, or one of {', '.join(target_names())}")
    out = Output(FORMATS, format, output, inputs=[*names, waivers, *overwrites.named_by(words, model), baseline])
    targets = load_targets(names).targets
    blocking = parse_statuses(split_commas(fail_on)) or BLOCKING
    if Status.SUPPORTED in blocking:
        raise OpcheckError("--fail-on supported could never fire, since a supported call is not a finding")
    room = parse_size(memory) if memory else None
    if write_waivers:
        check_writable(waivers := waivers or DEFAULT_WAIVERS)
    accepted = read_waivers(waivers) if waivers and (waivers.exists() or not write_waivers) else []
    choice, builds = parse_porting(porting), parse_builds(split_commas(have))
    traces: Trace | dict[str, Trace]
    compares, comparisons = compare or baseline is not None, None
    if stored := None if module or model else stored_trace(words, targets, split_commas(exclude), choice):
        if compares:
            raise OpcheckError(f"--compare and --baseline need a program to run, and {words[0]} is only read")
        overwrites.check_replaces_no_input(out.files, files_behind(words[0], stored))
        traces, writes, refusals, read = with_builds(stored, builds), Writes(), Refusals(), set()
    else:
        chosen = chosen_program(words, module, model, dtype, trust_remote_code, allow)
        limits = {"no_weights": no_weights, "cards": cards, "max_calls": max_calls, "max_seconds": max_seconds}
        before = baseline_program(baseline, words, module) if baseline is not None else None
        limits["compares"] = compares
        with launcher_for(chosen, keep_writes, out.files) as launcher:
            traces = traces_of(launcher.trace, targets, builds, porting=choice, **limits)
            if compares:
                comparisons = compared_values(chosen, before, traces, targets, out.files, launcher, limits)
            writes, refusals, read = launcher.settle_writes(), launcher.refusals, launcher.files_read
        out.files = {path: kind for path, kind in out.files.items() if path not in read}
    verdict = check(traces, targets, blocking, accepted, room, speed, comparisons)
    if waivers and write_waivers:
        new = list(dict.fromkeys(map(waiver_for, verdict.blocking)))
        add_waivers(waivers, new)
        note(f"added {plural(len(new), 'waiver')} to {waivers}; give each a reason, and pass --waivers {waivers}")
        verdict = check(traces, targets, blocking, [*accepted, *new], room, speed, comparisons)
    verdict = replace(verdict, writes=writes, refusals=refusals)
    out.write(lambda kind, width: render_as("verdicts", kind, verdict, View(width, list_unknown or verbose, verbose)))
    if read:
        raise overwrites.refusal_for(read)
    if verdict.errors and out.format != "table":
        raise OpcheckError("\n".join(verdict.errors))
    raise typer.Exit(verdict.exit_code)
