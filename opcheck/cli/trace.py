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
from opcheck.core.text import plural


def trace(
    output: Annotated[Path, option("--output -o", "FILE", "Save the trace in this JSON file.")],
    program: Annotated[
        Names,
        typer.Argument(metavar="PROGRAM [-- ARGS]", help="Name a script, a notebook or a command. It runs unchanged."),
    ] = None,
    module: Module = None,
    model: Model = None,
    dtype: ModelDtype = None,
    tokens: Tokens = None,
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
    ranks: Ranks = None,
    steps: Steps = None,
    max_calls: MaxCalls = None,
    max_seconds: MaxSeconds = None,
) -> None:
    """Save a program's calls, to gate or replay later.

    The trace holds shapes, dtypes, rounded numbers and relative paths, but no weights, data or arguments. The run is a
    rehearsal, which changes none of your files and no server.
    """
    from opcheck.gate.run import rehearse
    from opcheck.knowledge.targets import load_targets
    from opcheck.render.write_words import writes_in_words

    words = program or []
    check_writable(output)
    if output.suffix.lower() in (".py", ".ipynb", ".sh"):
        raise OpcheckError(f"--output {output}: a trace is JSON, and must not replace a script")
    overwrites.check_replaces_no_input([output], [target, *overwrites.named_by(words, model)])
    targets = load_targets([target]).targets[:1] if target else [None]
    options = run_options(porting, have, no_weights, cards, max_calls, max_seconds, keep_writes, steps, ranks)
    chosen = chosen_program(words, module, ModelOptions(model, dtype, trust_remote_code, tokens), allow)
    evidence = rehearse(chosen, targets, options, overwrites.holding_other_content([output]))
    if evidence.files_read:
        raise overwrites.refusal_for(evidence.files_read)
    (traced,) = evidence.traces.values()
    if traced.calls or not traced.failure:  # a program that never started must not cost the trace that was there
        traced.save(output)
        distinct = len({(call.op, call.dtype) for call in traced.calls})
        note(f"saved {plural(distinct, 'distinct call')} to {output}")
    for line in (*evidence.refusals.in_words(), *writes_in_words(evidence.writes), *traced.notes):
        note(line)
    if traced.failure:
        raise OpcheckError(traced.failure)
