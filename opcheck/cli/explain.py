from typing import Annotated, Any

import typer

from opcheck.cli.options import Dtypes, Names, Outputs, completing, format_option, operator_names, option, target_names
from opcheck.cli.output import Output, paths_or_names
from opcheck.core.dtypes import parse_dtypes
from opcheck.core.errors import OpcheckError
from opcheck.core.text import split_commas
from opcheck.devices import NPU

FORMATS = ("table", "markdown", "json")


def explain(
    names: Annotated[
        list[str],
        typer.Argument(
            metavar="NAME...",
            help="Name an operator, a module, an optimizer, a collective, an API or a package.",
            autocompletion=completing(operator_names),
        ),
    ],
    dtype: Dtypes = None,
    target: Annotated[
        Names,
        option(
            "--target -t",
            "NAME_OR_REPORT",
            "Name a target such as 910B or cuda, or a report. The default is npu.",
            target_names,
        ),
    ] = None,
    backward: Annotated[bool, typer.Option("--backward", help="Explain the backward pass too.")] = False,
    format: Annotated[str | None, format_option(FORMATS)] = None,
    output: Outputs = None,
) -> None:
    """Show an answer, with its evidence and its limits.

    For each operator, dtype and target it gives the status, the rule that decided it, each claim that was used or
    overruled with its link, and what to use instead. It needs no torch, and exits 0 whatever the answers say.
    """
    from opcheck.knowledge.answers import answers
    from opcheck.knowledge.targets import load_targets
    from opcheck.render import explanation

    if not split_commas(names):
        raise OpcheckError("name an operator, such as sdpa or torch.arange")
    sources = paths_or_names(target) or [NPU.type]
    out = Output(FORMATS, format, output, inputs=sources)
    targets = load_targets(sources).targets
    found = answers(targets, split_commas(names), parse_dtypes(split_commas(dtype) or ["common"]), backward)

    def render(kind: str, width: int) -> Any:
        if kind == "table":
            return explanation.terminal(found, targets, width)
        if kind == "markdown":
            return explanation.markdown(found, targets)
        return explanation.json(found, targets)

    out.write(render)
