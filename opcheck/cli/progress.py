"""Shows the notes of a run, and on a terminal a progress bar."""

import contextlib
import sys
from collections.abc import Callable, Iterator

import typer

from opcheck.cli.output import note
from opcheck.probe.journal import Journal
from opcheck.probe.run import Observer

_CELLS_WORTH_A_BAR = 30


class _Progress(Observer):
    def __init__(self, stack: contextlib.ExitStack) -> None:
        self._stack = stack
        self._update: Callable[..., None] | None = None

    def note(self, message: str) -> None:
        note(message)

    def advance(self, target: str, done: int, total: int) -> None:
        if self._update is None and sys.stderr.isatty() and (total > _CELLS_WORTH_A_BAR or target != "cpu"):
            from rich.console import Console
            from rich.progress import MofNCompleteColumn, Progress

            bar = Progress(
                *Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True), transient=True
            )
            task = self._stack.enter_context(bar).add_task(target)
            self._update = lambda **state: bar.update(task, **state)
        if self._update:
            self._update(description=target, completed=done, total=total)


@contextlib.contextmanager
def showing_progress(journal: Journal) -> Iterator[Observer]:
    """Yield the observer for a run. After Ctrl-C, say how to go on, and exit."""
    try:
        with contextlib.ExitStack() as stack:
            yield _Progress(stack)
    except KeyboardInterrupt:
        note(
            "the run was interrupted" + ("; add --resume to the same command to do the rest" if journal.is_open else "")
        )
        raise typer.Exit(130) from None
