"""The options with which `gate` and `trace` name a program and say how to run it."""

from typing import TYPE_CHECKING, Annotated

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


def run_options(
    porting: str = "auto",
    have: Names = None,
    no_weights: bool = False,
    cards: int = 1,
    max_calls: int | None = None,
    max_seconds: float | None = None,
    keep_writes: bool = False,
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
        compares=compares,
    )
