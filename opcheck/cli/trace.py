from pathlib import Path
from typing import Annotated

import typer

from opcheck.cli import overwrites
from opcheck.cli.options import Names, option, target_names
from opcheck.cli.output import note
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
    launcher_for,
)
from opcheck.core.errors import OpcheckError
from opcheck.core.files import check_writable
from opcheck.core.text import plural, split_commas


def trace(
    output: Annotated[Path, option("--output -o", "FILE", "Save the trace in this JSON file.")],
    program: Annotated[
        Names,
        typer.Argument(metavar="PROGRAM [-- ARGS]", help="Name a script, a notebook or a command. It runs unchanged."),
    ] = None,
    module: Module = None,
    model: Model = None,
    dtype: ModelDtype = None,
    trust_remote_code: TrustRemoteCode = False,
    target: Annotated[
        str | None,
        option(
            "--target -t",
            "NAME",
            "Show the program this target. By default it sees the device that it asks for.",
            target_names,
        ),
    ] = None,
    no_weights: NoWeights = False,
    porting: PortingOption = "auto",
    have: Have = None,
    keep_writes: KeepWrites = False,
    allow: Allow = None,
    cards: Cards = 1,
    max_calls: MaxCalls = None,
    max_seconds: MaxSeconds = None,
) -> None:
    """Save a program's calls, to gate or replay later.

    The trace holds shapes, dtypes, rounded numbers and relative paths, but no weights, data or arguments. The run is a
    rehearsal, which changes none of your files and no server.
    """
    from opcheck.gate.inputs import traces_of
    from opcheck.gate.porting import parse_porting
    from opcheck.knowledge.targets import load_targets
    from opcheck.knowledge.uses import parse_builds
    from opcheck.render.write_words import what_was_written

    check_writable(output)
    if output.suffix.lower() in (".py", ".ipynb", ".sh"):
        raise OpcheckError(f"--output {output}: a trace is JSON, and must not replace a script")
    overwrites.check_replaces_no_input([output], [target, *overwrites.named_by(program or [], model)])
    targets = load_targets([target]).targets[:1] if target else [None]
    builds, choice = parse_builds(split_commas(have)), parse_porting(porting)
    limits = {"no_weights": no_weights, "cards": cards, "max_calls": max_calls, "max_seconds": max_seconds}
    chosen = chosen_program(program or [], module, model, dtype, trust_remote_code, allow)
    with launcher_for(chosen, keep_writes, [output]) as launcher:
        (traced,) = traces_of(launcher.trace, targets, builds, porting=choice, **limits).values()
        written = what_was_written(launcher.settle_writes())
    if launcher.files_read:
        raise overwrites.refusal_for(launcher.files_read)
    if traced.calls or not traced.failure:  # a program that never started must not cost the trace that was there
        traced.save(output)
        distinct = len({(call.op, call.dtype) for call in traced.calls})
        note(f"saved {plural(distinct, 'distinct call')} to {output}")
    for line in (*launcher.refusals.in_words(), *written, *traced.notes):
        note(line)
    if traced.failure:
        raise OpcheckError(traced.failure)
