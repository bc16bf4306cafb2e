"""One rehearsal: a job under the first way that this machine allows."""

import contextlib
import os
import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from opcheck.core.errors import OpcheckError
from opcheck.rehearsal import way
from opcheck.rehearsal.changes import PathChange, changes_under, is_folder
from opcheck.rehearsal.interception import Interception
from opcheck.rehearsal.keeping import keep
from opcheck.rehearsal.mounts import Mounts
from opcheck.rehearsal.reads import ReadWatch
from opcheck.rehearsal.scope import Scope, scope_for
from opcheck.rehearsal.store import new_store
from opcheck.rehearsal.system import CannotContain

_WAYS: dict[str, Callable[[Scope, str], way.Way]] = {"with mounts": Mounts, "by intercepting its calls": Interception}
_BYTECODE = re.compile(r"/__pycache__(/|$)")
_INSTALLED_BYTECODE = re.compile(r"/(site|dist)-packages/(.*/)?__pycache__/[^/]*\.pyc$")
_INSTALLED_SOURCE = re.compile(r"/(site|dist)-packages/.*\.py$")


class Rehearsal(contextlib.ExitStack):
    """A context that holds a job's writes until it closes."""

    def __init__(self, may_mount: bool = True) -> None:
        super().__init__()
        self._ways = dict(_WAYS)
        if not may_mount:
            del self._ways["with mounts"]
        self._store = self.enter_context(new_store())
        self.folder = Path(self._store, "shared")  # the job and the command both see what is written here
        self.folder.mkdir()
        self._reads: ReadWatch | None = None
        self.started_at = time.time_ns()

    def start(
        self,
        command: Sequence[str],
        environment: Mapping[str, str],
        own: Iterable[str],
        watched: Sequence[str],
        patched: Mapping[str, bytes] | None = None,
    ) -> int:
        """Start the job, and return its process id.

        `own` holds its script or its package. `files_read` will tell which of the files in `watched` it reads.
        The files in `patched` have that content in the rehearsal.
        """
        patched = {os.path.realpath(file): content for file, content in (patched or {}).items()}
        self._scope = scope_for(environment, [*own, *patched], self._store)
        for file in filter(self._scope.keeps, patched):
            raise OpcheckError(f"a patch of {file} cannot be tried, since a rehearsal does not protect its folder")
        causes = []
        for name, kind in self._ways.items():
            try:
                self._way = kind(self._scope, self._store)
                self.callback(self._way.close)
                self._process = way.start(self._way, command, environment, lambda: self._watch(watched), patched)
            except CannotContain as cause:
                causes.append(f"  {name}: {cause}")
            else:
                return self._process
        refusal = "the job was not started, because opcheck cannot keep its writes away from your files here"
        advice = "  Run it where one of these is allowed, as in a default Docker container."
        raise OpcheckError("\n".join([refusal, *causes, advice]))

    @property
    def is_mounted(self) -> bool:
        """Return whether the job runs under mounts."""
        return isinstance(self._way, Mounts)

    def wait(self) -> int | None:
        """Wait for the job's first process, and return its exit code if that is known."""
        return self._way.wait(self._process)

    def _watch(self, files: Sequence[str]) -> None:
        if files:
            self._reads = ReadWatch({file: self._way.source_of(os.path.realpath(file)) for file in files})
            self.callback(self._reads.close)

    def files_read(self) -> set[str]:
        """Return those of the watched files that the job has read."""
        return self._reads.names_read() if self._reads else set()

    def finish(self) -> list[PathChange]:
        """Keep the downloads, and return the job's other changes. All its processes must have ended."""
        changes = changes_under(self._way)
        files = [change for change in changes if change.rehearsed and not is_folder(change.rehearsed)]
        downloads = [change for change in files if not change.real and self._scope.is_download(change.path)]
        # Without this, a torch that was installed with no bytecode would be compiled again in every run.
        is_install_intact = not any(_INSTALLED_SOURCE.search(change.path) for change in changes)
        bytecode = [change for change in files if is_install_intact and _INSTALLED_BYTECODE.search(change.path)]
        with contextlib.suppress(OpcheckError):  # it can all be made again
            keep([*downloads, *bytecode])
        cached = {str(path) for change in downloads for path in (change.path, *Path(change.path).parents)}
        return [change for change in changes if change.path not in cached and not _BYTECODE.search(change.path)]
