"""Contains a job where mounts are not allowed, as in a default Docker container.

The kernel stops each of the job's system calls that names a file. The command then points it at the real file or at
a copy. Any language is covered, and the job dies with the command, so no call ever runs unseen.
"""

import os
import platform
from collections.abc import Iterator
from pathlib import Path

from opcheck.core.text import version_key
from opcheck.rehearsal.interception import calls
from opcheck.rehearsal.interception.redirects import Redirects
from opcheck.rehearsal.interception.shadow import Shadow
from opcheck.rehearsal.interception.supervisor import Supervisor
from opcheck.rehearsal.scope import Scope
from opcheck.rehearsal.system import CannotContain

_OLDEST_LINUX = [4, 8]  # before it, a stopped call is reported in another order


class Interception:
    """The way that intercepts system calls."""

    def __init__(self, scope: Scope, store: str) -> None:
        if platform.machine() not in calls.PROCESSORS or version_key(platform.release())[:2] < _OLDEST_LINUX:
            raise CannotContain(f"that needs Linux 4.8 or later, on {' or '.join(calls.PROCESSORS)}")
        self._canary = Path(store, "canary", "file")
        self._canary.parent.mkdir()
        self._canary.touch()
        self._shadow = Shadow(scope.protecting(str(self._canary.parent)), store)
        self._redirects = Redirects(self._shadow)
        self._supervisor = Supervisor(self._redirects.handle)

    def enter(self) -> None:
        try:
            calls.install_filter()
        except OSError as error:
            raise CannotContain(f"a seccomp filter is not allowed ({error.strerror})") from None

    def attach(self, process: int) -> None:
        try:
            self._supervisor.start(process)
        except OSError as error:
            raise CannotContain(f"ptrace is not allowed ({error.strerror})") from None

    def verify(self) -> None:
        """Change a file of our own, and see that the real one stays. A system may only pretend to obey."""
        with self._canary.open("rb") as real:
            self._canary.write_text("changed twice")
            os.truncate(self._canary, len("changed"))  # its path is in another register
            is_read_back = self._canary.read_text() == "changed"
            self._canary.unlink()
            if real.read() or not os.fstat(real.fileno()).st_nlink or not is_read_back or self._canary.exists():
                raise CannotContain("this system did not redirect a call as it was told to")

    def wait(self, process: int) -> int | None:
        return self._supervisor.wait()

    def touched(self) -> Iterator[tuple[str, bool]]:
        self._supervisor.join()
        return ((path, True) for path in self._shadow.touched())

    def source_of(self, path: str) -> str:
        return self._shadow.source_of(path)

    def close(self) -> None:
        self._supervisor.join()
        self._redirects.close()
