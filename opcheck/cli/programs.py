"""The options with which `gate` and `trace` name a program and say how to run it."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from opcheck.cli.options import Names, option
from opcheck.cli.overwrites import holding_other_content
from opcheck.core.errors import OpcheckError
from opcheck.core.job import PORTING_CHOICES
from opcheck.core.text import split_commas

if TYPE_CHECKING:
    from opcheck.core.report import Target
    from opcheck.core.trace import Trace
    from opcheck.gate.launch import Launcher
    from opcheck.gate.program import Program
    from opcheck.gate.values.outcome import Comparison

Module = Annotated[str | None, option("-m", "MODULE", "Run a module in place of a script, as python -m does.")]
Model = Annotated[
    str | None,
    option("--model", "NAME_OR_FOLDER", "Build a Hugging Face model from its config, and generate and train with it."),
]
ModelDtype = Annotated[str | None, option("--dtype", "D", "Run --model in this dtype. By default its config decides.")]
TrustRemoteCode = Annotated[
    bool, typer.Option("--trust-remote-code", help="Let --model run the code in the model's repository.")
]
NoWeights = Annotated[
    bool, typer.Option("--no-weights", help="Keep only the shapes of large float tensors, so that they need no memory.")
]
KeepWrites = Annotated[
    bool,
    typer.Option("--keep-writes", help="Keep what the program writes. Made-up values never replace a file."),
]
Allow = Annotated[
    Names, option("--allow", "HOST[:PORT]", "Let the program change this server, or reach the socket at this path.")
]
PortingOption = Annotated[
    str,
    option(
        "--porting",
        "auto|native|transfer",
        "Run the program as it is, or as after transfer_to_npu. With auto, what it does decides.",
        lambda: PORTING_CHOICES,
    ),
]
Have = Annotated[
    Names, option("--have", "PACKAGE", "Declare a build that suits the target, such as triton-ascend or vllm-ascend.")
]
Cards = Annotated[int, option("--cards", "N", "Show the program at least this many cards.", min=1, max=1024)]
MaxCalls = Annotated[
    int | None, option("--max-calls", "N", "Stop the program after this many calls on the device.", min=1)
]
MaxSeconds = Annotated[
    float | None,
    option("--max-seconds", "S", "Stop the program this long after its first call on the device.", min=0.001),
]


def chosen_program(
    words: list[str], module: str | None, model: str | None, dtype: str | None, trusts_code: bool, allow: Names
) -> "Program":
    """Return the program or the model that the options name."""
    from opcheck.gate.program import model_program, program_from
    from opcheck.rehearsal.firewall.allowed import parse_server

    allowed = tuple(map(parse_server, split_commas(allow)))
    if model and (words or module):
        raise OpcheckError("--model needs no program, so name either a model or a program")
    if dtype and not model:
        raise OpcheckError("--dtype is for --model; a program chooses its own dtypes")
    program = model_program(model, dtype, trusts_code) if model else program_from(words, module)
    return program._replace(allowed=allowed)


def check_can_rehearse() -> None:
    if sys.platform != "linux":
        raise OpcheckError(
            "the job was not started, because opcheck can keep its writes away from your files only on Linux\n"
            "  Run it in a Linux container. A folder or a saved trace can be gated anywhere."
        )


def launcher_for(program: "Program", keeps_writes: bool, outputs: Iterable[Path]) -> "Launcher":
    """Return the context in which a program is rehearsed. It notes which of the outputs the program reads."""
    check_can_rehearse()
    from opcheck.gate.launch import Launcher

    return Launcher(program, keeps_writes, holding_other_content(outputs))


def compared_values(
    program: "Program",
    before: "tuple[Program, tuple[str, str]] | None",
    traces: "Mapping[str, Trace]",
    targets: "Sequence[Target]",
    outputs: Iterable[Path],
    first: "Launcher",
    limits: Mapping[str, object],
) -> "dict[str, Comparison]":
    """Return how each target's values compare with CUDA's. `first` learns what the baseline read and tried."""
    from opcheck.gate.inputs import baseline_job
    from opcheck.gate.values.baseline import Baseline, comparisons_of
    from opcheck.gate.values.lines import LineMap
    from opcheck.gate.verdict import check, is_of_float64

    needs_float32 = any(map(is_of_float64, check(traces, targets).findings))
    with launcher_for(before[0]._replace(allowed=program.allowed) if before else program, False, outputs) as launcher:
        baseline = Baseline(launcher, baseline_job(**limits), LineMap(scripts=before[1]) if before else None)
        comparisons = comparisons_of(baseline, traces, needs_float32)
        first.files_read |= launcher.files_read
        first.refusals.add(launcher.refusals)
        if before and not any(trace.no_weights for trace in traces.values()) and baseline.trace.failure:
            failure = ": ".join(filter(None, (baseline.trace.failure, baseline.trace.message)))
            raise OpcheckError(f"the baseline {before[0].name} did not run to its end: {failure}")
    return comparisons
