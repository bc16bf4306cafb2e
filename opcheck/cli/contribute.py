from pathlib import Path
from typing import Annotated

import typer

from opcheck.cli.options import Devices, Dtypes, Jobs, Ops, Resume, Timeout, option
from opcheck.cli.output import Output, note
from opcheck.cli.progress import showing_progress
from opcheck.core.device_names import device_type
from opcheck.core.errors import OpcheckError
from opcheck.core.files import check_writable
from opcheck.core.matrix import Matrix
from opcheck.core.report import Report, Target
from opcheck.core.text import split_commas
from opcheck.probe.journal import Journal
from opcheck.probe.plan import Options
from opcheck.probe.run import probe

_EVERY_OPERATOR_AND_IN_PLACE_FORM = ("*", "*_")


def contribute(
    device: Devices = None,
    folder: Annotated[Path, option("--folder", "FOLDER", "Save the report in this folder.")] = Path(),
    op: Ops = None,
    dtype: Dtypes = None,
    timeout: Timeout = None,
    jobs: Jobs = None,
    python: Annotated[str | None, option("--python", "PATH", "Probe this Python environment.")] = None,
    resume: Resume = False,
) -> None:
    """Measure your card, and save a report that is fit to publish.

    It first checks opcheck against answers that are known, and exits 1 if they differ. It then probes every operator
    in every dtype, with gradients, and shows where the bundled answers differ. The report holds no host or user name,
    and nothing is sent anywhere.

    \b
      opcheck contribute --device npu
    """
    from opcheck.knowledge.measured import file_name
    from opcheck.probe.contribution import backend_faults, fit_to_publish

    grid = Matrix().overridden(
        split_commas(op) or _EVERY_OPERATOR_AND_IN_PLACE_FORM, split_commas(dtype) or ["all"], split_commas(device)
    )
    if len({device_type(name) for name in grid.devices}) != 1:
        raise OpcheckError("name one type of device, such as --device npu or --device cuda:0-3")
    pythons = (python,) if python else ()
    options = Options(backward=True, measured_only=True, timeout=timeout, jobs=jobs, pythons=pythons)
    check_writable(unfinished := folder / "contribution.json")
    journal = Journal(unfinished, None, resume)
    with showing_progress(journal) as observer:
        if faults := backend_faults(grid.devices[0], options):
            for line in (*faults, "nothing was swept; please report these lines with the output of `opcheck devices`"):
                note(line)
            raise typer.Exit(1)
        note("the known answers are right; the sweep starts now")
        measured = [
            target for target in probe(grid, options, None, journal, observer).report.targets if not target.absent
        ]
    for target in map(fit_to_publish, measured):
        Report(targets=(target,)).save(path := folder / file_name(target))
        _show_differences(target)
        note(f"wrote {path}; to contribute it, add it to reports/targets in a pull request")
    journal.discard()


def _show_differences(target: Target) -> None:
    from opcheck.knowledge.diff import diff
    from opcheck.knowledge.selection import Selection
    from opcheck.knowledge.targets import nearest_bundled
    from opcheck.render.diff import terminal

    if not (bundled := nearest_bundled(target)):
        note(f"no target is bundled for {target.name}, so there is nothing to compare with")
        return
    differences = diff(Report(targets=(bundled,)), Report(targets=(target,)), Selection())
    Output(["table"], None, None).write(lambda _, width: terminal(differences, width))
