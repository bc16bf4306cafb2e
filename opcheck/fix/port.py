"""Makes the patch for a program or a folder, round by round. One change can bring the next to light."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from opcheck.core.report import Target
from opcheck.fix.patch import SHELL_SUFFIXES, Hunk, Patch, empty_patch
from opcheck.fix.proof import Prover, Trial
from opcheck.fix.python_file import Project
from opcheck.fix.rewrites import Safety
from opcheck.gate.inputs import RunOptions
from opcheck.gate.program import Program
from opcheck.gate.verdict import Verdict
from opcheck.rehearsal.refusals import Refusals
from opcheck.source.files import files_read_in, is_excluded

_MOST_ROUNDS = 6
_NOT_SAFE = (Safety.UNSAFE, Safety.FOR_SPEED)


class Port(NamedTuple):
    """What `fix` has to offer."""

    patch: Patch
    verdict: Verdict | None = None  # on the patched code, for the target and for cuda; a folder has none
    dropped: Sequence[tuple[Hunk, str]] = ()  # each with its fault
    withheld: int = 0  # the unsafe changes that were not asked for
    files_read: Collection[Path] = ()  # those of the watched ones that the program reads
    needs_transfer: str = ""  # why the patched code still does not run on the target as it is
    refusals: Refusals | None = None  # of all its runs

    @property
    def exit_code(self) -> int:
        """Return what the gate would for the patched code, or 1 if that still needs transfer_to_npu."""
        if any(not file.lower().endswith(".ipynb") for file in self.patch.unread):
            return 2
        return (self.verdict.exit_code if self.verdict else 0) or int(bool(self.needs_transfer))


def port_of_folder(folder: Path, unsafe: bool, excluded: Sequence[str]) -> Port:
    """Return a patch that is not proved."""
    files = (file for file in files_read_in(folder, SHELL_SUFFIXES) if not is_excluded(file, folder, excluded))
    patch = empty_patch(files, [folder])
    safeties = list(Safety) if unsafe else [Safety.SAFE]
    open_files: Collection[str] = patch.after
    for _ in range(_MOST_ROUNDS):
        changes = patch.possible(safeties, Project(), open_files)
        patch = patch.with_changes(changes)
        open_files = {change.file for change in changes} if unsafe else ()
    return Port(patch, withheld=0 if unsafe else len(patch.possible(_NOT_SAFE, Project(), patch.after)))


def port_of_program(
    program: Program,
    target: Target,
    unsafe: bool,
    options: RunOptions,
    watched: Sequence[Path] = (),
) -> Port:
    """Return a patch of the user's files that the program loads, with its proof."""
    scripts = [word for word in program.command[1:] if word.lower().endswith((".py", ".ipynb", *SHELL_SUFFIXES))]
    repositories = [str(folder) for folder in (Path.cwd(), *Path.cwd().parents) if (folder / ".git").exists()]
    folders = [".", *repositories[:1], *(os.path.dirname(os.path.realpath(script)) for script in scripts[:1])]
    dropped: list[tuple[Hunk, str]] = []
    given_up: list[tuple[Patch, Hunk]] = []  # each with the code that it was for
    with Prover(program, target, options, watched) as prover:
        trial = prover.first_trial(lambda loaded: empty_patch([*loaded, *scripts], folders))
        for safeties in ([Safety.SAFE, Safety.UNSAFE], [Safety.FOR_SPEED]) if unsafe else ([Safety.SAFE],):
            settled: Collection[str] = ()
            for _ in range(_MOST_ROUNDS):
                if not (changes := _untried(_possible(trial, safeties, settled), trial.patch, given_up)):
                    break
                before = trial.patch
                (trial, faulty) = prover.proved(trial, changes)
                given_up += [(before, change) for change, _ in faulty]
                dropped = [*dropped, *faulty]
                settled = trial.patch.after.keys() - {change.file for change in changes}
    reason = trial.traces[0].porting_reason if trial.traces[0].porting == "assumed" else ""
    withheld = 0 if unsafe else len(_possible(trial, _NOT_SAFE))
    return Port(trial.patch, trial.verdict, dropped, withheld, prover.files_read, reason, prover.refusals)


def _untried(changes: list[Hunk], patch: Patch, given_up: list[tuple[Patch, Hunk]]) -> list[Hunk]:
    """Return the changes that no earlier round has dropped. Other changes may have moved their lines since."""
    for earlier, old in given_up:
        lines = patch.lines_since(earlier)
        same = old.rewrite, lines.of_old((old.file, old.line))
        changes = [change for change in changes if (change.rewrite, lines.of_new((change.file, change.line))) != same]
    return changes


def _possible(trial: Trial, safeties: Collection[Safety], settled: Collection[str] = ()) -> list[Hunk]:
    """A settled file had nothing to change in the last round. Only a finding can give it something now."""
    findings = [finding for finding in trial.verdict.findings if finding.target == trial.verdict.targets[0].name]
    project = Project(findings, trial.traces[1].uses)
    files = [file for file in trial.patch.after if file not in settled or project.has_a_finding_in(file)]
    return trial.patch.possible(safeties, project, files)
