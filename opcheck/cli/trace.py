from pathlib import Path
from typing import Annotated

import typer

from opcheck.cli.options import MaxCalls, MaxSeconds, Module, Names, option
from opcheck.cli.output import note
from opcheck.core.errors import OpcheckError
from opcheck.core.files import check_writable
from opcheck.core.text import plural


def trace(
    output: Annotated[Path, option("--output -o", "FILE", "Where to save the trace, as JSON.")],
    program: Annotated[Names, typer.Argument(metavar="SCRIPT [-- ARGS]", help="The program, unmodified.")] = None,
    module: Module = None,
    max_calls: MaxCalls = None,
    max_seconds: MaxSeconds = None,
) -> None:
    """Save a program's calls, to gate or replay later.

    The trace holds shapes, dtypes, integer ranges and relative paths, but no weights or data.
    """
    from opcheck.gate.program import trace_program

    check_writable(output)
    if output.suffix.lower() == ".py":
        raise OpcheckError(f"--output {output}: a trace is JSON, and must not replace a script")
    traced = trace_program(program or [], module, max_calls, max_seconds)
    if traced.calls or not traced.failure:  # a program that never started must not cost the trace that was there
        traced.save(output)
        distinct = len({(call.op, call.dtype) for call in traced.calls})
        note(f"saved {plural(distinct, 'distinct call')} to {output}")
    for line in traced.notes:
        note(line)
    if traced.failure:
        raise OpcheckError(traced.failure)
