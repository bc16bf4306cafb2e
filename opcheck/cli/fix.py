import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from opcheck.cli import overwrites
from opcheck.cli.options import Names, format_option, option, target_names
from opcheck.cli.output import note
from opcheck.cli.programs import Allow, Cards, Have, MaxCalls, Module, check_can_rehearse, chosen_program
from opcheck.core.errors import OpcheckError, unknown_name
from opcheck.core.files import check_writable, write_atomically
from opcheck.core.text import split_commas
from opcheck.devices import NPU

FORMATS = ("diff", "json")
_BY_EXTENSION = {".diff": "diff", ".patch": "diff", ".json": "json"}


def fix(
    program: Annotated[
        Names,
        typer.Argument(metavar="PROGRAM|FOLDER [-- ARGS]", help="A script or a command is run. A folder is only read."),
    ] = None,
    module: Module = None,
    target: Annotated[
        str | None, option("--target -t", "NAME", "Name an Ascend target, such as 910B.", target_names)
    ] = None,
    unsafe: Annotated[bool, typer.Option("--unsafe", help="Also make the changes that can change numbers.")] = False,
    write: Annotated[
        bool, typer.Option("--write", help="Change the files. Without it, the diff is only shown.")
    ] = False,
    exclude: Annotated[Names, option("--exclude", "GLOB", "Leave these files of a folder alone.")] = None,
    have: Have = None,
    allow: Allow = None,
    cards: Cards = 1,
    max_calls: MaxCalls = None,
    format: Annotated[str | None, format_option(FORMATS)] = None,
    output: Annotated[Path | None, option("--output -o", "FILE", "Also save the patch, as .patch or .json.")] = None,
) -> None:
    """Write the patch that ports a program, so that it runs on CUDA and on an NPU.

    The patched code is gated in a rehearsal, and its numbers are compared with the original's. A change that adds a
    finding or moves the numbers is dropped. The diff goes to standard output. The exit code is 1 if something that
    blocks is left to do by hand.

    \b
      opcheck fix train.py --target 910B
      opcheck fix train.py --target 910B --unsafe --write -- --steps 2
      opcheck fix . --target 910B
    """
    from opcheck.fix.port import port_of_folder, port_of_program
    from opcheck.gate.inputs import is_a_folder
    from opcheck.knowledge.targets import load_targets
    from opcheck.knowledge.uses import parse_builds
    from opcheck.render import port as wording
    from opcheck.render.console import paragraph

    words, printed = program or [], (format or FORMATS[0]).lower()
    if printed not in FORMATS:
        raise unknown_name("format", printed, FORMATS)
    chosen = load_targets([target]).targets if target else ()
    if len(chosen) != 1 or chosen[0].device != NPU.type:
        raise OpcheckError("name one Ascend --target, such as 910B; the patch keeps the program running on CUDA too")
    if output:
        check_writable(output)
        overwrites.check_replaces_no_input([output], [target, *overwrites.named_by(words, None)])
        if not (format or output.suffix.lower() in _BY_EXTENSION):
            raise OpcheckError(f"cannot tell a format for {output}: end it in .patch, .diff or .json, or add --format")
    if not module and is_a_folder(words):
        if len(words) > 1:
            raise OpcheckError(f"only a program takes arguments, and {words[0]} is a folder")
        port = port_of_folder(Path(words[0]), unsafe, split_commas(exclude))
    else:
        if exclude or (words and words[0].lower().endswith((".json", ".yaml", ".yml"))):
            raise OpcheckError("--exclude is for a folder" if exclude else f"{words[0]} is no program and no folder")
        check_can_rehearse()
        builds, limits = list(parse_builds(split_commas(have))), {"cards": cards, "max_calls": max_calls}
        watched = overwrites.holding_other_content([output] if output else [])
        to_run = chosen_program(words, module, None, None, False, allow)
        port = port_of_program(to_run, chosen[0], unsafe, builds, limits, watched)
        if port.files_read:
            raise overwrites.refusal_for(port.files_read)
    results = {"diff": wording.diff(port), "json": wording.as_json(port, write).encode()}
    if output:
        overwrites.check_replaces_no_input([output], port.patch.before)
    if write:
        port.patch.write()
    if output:
        write_atomically(output, results[_BY_EXTENSION.get(output.suffix.lower(), printed)])
        note(f"wrote {output}")
    if sys.stdout.isatty():
        sys.stdout.write(wording.for_a_terminal(results[printed]))
    else:
        sys.stdout.buffer.write(results[printed])
    sys.stdout.flush()
    for line in wording.summary(port, write):
        print(paragraph(line, max(shutil.get_terminal_size().columns, 40)).plain, file=sys.stderr)
    raise typer.Exit(port.exit_code)
