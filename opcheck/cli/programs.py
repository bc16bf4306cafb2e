"""The options with which `gate`, `trace` and `fix` name a program and say how to run it."""

from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from opcheck.cli.options import Names, option
from opcheck.core.errors import OpcheckError
from opcheck.core.job import PORTING_CHOICES
from opcheck.core.text import split_commas

if TYPE_CHECKING:
    from opcheck.gate.inputs import RunOptions
    from opcheck.gate.program import Program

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
    bool, typer.Option("--no-weights", help="Keep only the shapes of large float tensors. Weights need not exist.")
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

Steps = Annotated[
    int | None, option("--steps", "N", "Cut each loop of steps to its first N turns and its last.", min=1)
]
Ranks = Annotated[
    int | None, option("--ranks", "N", "Run one process, which plays rank 0 of this many.", min=1, max=65_536)
]
Tokens = Annotated[int | None, option("--tokens", "N", "Train --model on a sequence of this length.", min=2, max=2**24)]


class ModelOptions(NamedTuple):
    """The options that are about --model."""

    name: str | None = None
    dtype: str | None = None
    trusts_code: bool = False
    tokens: int | None = None


def chosen_program(words: list[str], module: str | None, model: ModelOptions, allow: Names) -> "Program":
    """Return the program or the model that the options name."""
    from opcheck.gate.program import model_program, program_from
    from opcheck.rehearsal.firewall.allowed import parse_server

    allowed = tuple(map(parse_server, split_commas(allow)))
    if model.name and (words or module):
        raise OpcheckError("--model needs no program, so name either a model or a program")
    if model.name:
        return model_program(model.name, model.dtype, model.trusts_code, model.tokens)._replace(allowed=allowed)
    if model.dtype:
        raise OpcheckError("--dtype is for --model; a program chooses its own dtypes")
    if model.tokens:
        raise OpcheckError("--tokens is for --model; a program chooses its own lengths")
    return program_from(words, module)._replace(allowed=allowed)


def run_options(
    porting: str = "auto",
    have: Names = None,
    no_weights: bool = False,
    cards: int = 1,
    max_calls: int | None = None,
    max_seconds: float | None = None,
    keep_writes: bool = False,
    steps: int | None = None,
    ranks: int | None = None,
    compares: bool = False,
) -> "RunOptions":
    """Return how the options say that a program is to be run."""
    from opcheck.gate.inputs import RunOptions
    from opcheck.gate.porting import parse_porting
    from opcheck.knowledge.uses import parse_builds

    return RunOptions(
        porting=parse_porting(porting),
        builds=parse_builds(split_commas(have)),
        no_weights=no_weights,
        cards=cards,
        max_calls=max_calls,
        max_seconds=max_seconds,
        keeps_writes=keep_writes,
        steps=steps,
        ranks=ranks,
        compares=compares,
    )
