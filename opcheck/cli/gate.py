import math
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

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
    ModelOptions,
    Module,
    NoWeights,
    PortingOption,
    Ranks,
    Steps,
    Tokens,
    TrustRemoteCode,
    chosen_program,
    run_options,
)
from opcheck.core.errors import OpcheckError
from opcheck.core.files import check_writable
from opcheck.core.sizes import parse_size
from opcheck.core.status import BLOCKING, Status, parse_statuses
from opcheck.core.text import plural, split_commas
from opcheck.render.formats import View, format_names, render_as

if TYPE_CHECKING:
    from opcheck.gate.verdict import Verdict
    from opcheck.gate.waivers import Waiver

FORMATS = format_names("verdicts")
DEFAULT_WAIVERS = Path("opcheck-waivers.yaml")


def gate(
    program: Annotated[
        Names,
        typer.Argument(
            metavar="PROGRAM|TRACE...|MATRIX|FOLDER [-- ARGS]",
            help="A script, a notebook or a command is run. Saved traces, a .yaml matrix or a folder are only read.",
        ),
    ] = None,
    module: Module = None,
    model: Model = None,
    dtype: ModelDtype = None,
    tokens: Tokens = None,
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
    fail_under: Annotated[
        float | None,
        option("--fail-under", "PERCENT", "Block if fewer of the functions that use torch ran.", min=0, max=100),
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
        Names,
        option("--exclude", "GLOB", "Leave these out when a folder is read, as well as what git ignores."),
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
    ranks: Ranks = None,
    steps: Steps = None,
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
      opcheck gate train.py --target npu --no-weights --steps 2
      opcheck gate --target npu --ranks 64 -- torchrun --nproc_per_node=8 train.py
      opcheck gate --model Qwen/Qwen3-32B --target npu --memory 64GB
      opcheck gate . --target npu
    """
    from opcheck.gate.inputs import files_behind, stored_trace, with_builds
    from opcheck.gate.program import baseline_program
    from opcheck.gate.run import Criteria, Evidence, rehearse
    from opcheck.knowledge.targets import load_targets

    if fail_under is not None and math.isnan(fail_under):
        raise OpcheckError("--fail-under needs a number from 0 to 100")
    words = program or []
    names = _target_names(target)
    out = Output(FORMATS, format, output, inputs=[*names, waivers, *overwrites.named_by(words, model), baseline])
    if write_waivers:
        waivers = waivers or DEFAULT_WAIVERS
    criteria = Criteria(
        targets=load_targets(names).targets,
        fail_on=_blocking_statuses(fail_on),
        memory=parse_size(memory) if memory else None,
        waivers=_accepted_waivers(waivers, write_waivers),
        lists_speed=speed,
        fail_under=fail_under,
    )
    compares = compare or baseline is not None
    options = run_options(porting, have, no_weights, cards, max_calls, max_seconds, keep_writes, steps, ranks, compares)
    stored = None if module or model else stored_trace(words, criteria.targets, split_commas(exclude), options.porting)
    if stored:
        if compares:
            raise OpcheckError(f"--compare and --baseline need a program to run, and {words[0]} is only read")
        overwrites.check_replaces_no_input(out.files, files_behind(words[0], stored))
        stored = with_builds(stored, options.builds)
        evidence = Evidence({checked.name: stored for checked in criteria.targets})
    else:
        chosen = chosen_program(words, module, ModelOptions(model, dtype, trust_remote_code, tokens), allow)
        before = None if baseline is None else baseline_program(baseline, words, module)
        evidence = rehearse(chosen, criteria.targets, options, overwrites.holding_other_content(out.files), before)
    added = []
    if waivers and write_waivers:
        added = criteria.waive_all(evidence, waivers)
        note(f"added {plural(len(added), 'waiver')} to {waivers}; give each a reason, and pass --waivers {waivers}")
    _show(criteria.verdict_on(evidence, added), out, evidence.files_read, list_unknown or verbose, verbose)


def _target_names(typed: Names) -> list[str]:
    names = paths_or_names(typed)
    if not names:
        raise OpcheckError(f"name a --target: a report, or one of {', '.join(target_names())}")
    return names


def _blocking_statuses(typed: Names) -> Collection[Status]:
    blocking = parse_statuses(split_commas(typed)) or BLOCKING
    if Status.SUPPORTED in blocking:
        raise OpcheckError("--fail-on supported could never fire, since a supported call is not a finding")
    return blocking


def _accepted_waivers(file: Path | None, will_be_written: bool) -> "list[Waiver]":
    from opcheck.gate.waivers import read_waivers

    if file and will_be_written:
        check_writable(file)
    if not file or (will_be_written and not file.exists()):
        return []
    return read_waivers(file)


def _show(verdict: "Verdict", out: Output, files_read: Collection[Path], shows_all: bool, is_verbose: bool) -> NoReturn:
    """Print the verdict and exit with its code. An output that the program has read is not replaced."""
    out.files = {path: kind for path, kind in out.files.items() if path not in files_read}
    out.write(lambda kind, width: render_as("verdicts", kind, verdict, View(width, shows_all, is_verbose)))
    if files_read:
        raise overwrites.refusal_for(files_read)
    if verdict.errors and out.format != "table":
        raise OpcheckError("\n".join(verdict.errors))
    raise typer.Exit(verdict.exit_code)
