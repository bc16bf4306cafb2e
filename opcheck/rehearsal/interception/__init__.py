"""Contains a job where mounts are not allowed, as in a default Docker container.

The kernel stops each of the job's system calls that names a file. The command then points it at the real file or at
a copy. Any language is covered, and the job dies with the command, so no call ever runs unseen.
"""

import os
import platform
from collections.abc import Iterator
from pathlib import Path

from opcheck.core.text import version_key
from opcheck.rehearsal.interception.redirects import Redirects
from opcheck.rehearsal.interception.shadow import Shadow
from opcheck.rehearsal.scope import Scope
from opcheck.rehearsal.store import Stores
from opcheck.rehearsal.syscalls.stop import Stop
from opcheck.rehearsal.system import CannotContain

_OLDEST_LINUX = [4, 8]  # before it, a stopped call is reported in another order


class Interception:
    """The way that intercepts system calls."""

    stops_at_every_path = True

    def __init__(self, scope: Scope, stores: Stores) -> None:
        if version_key(platform.release())[:2] < _OLDEST_LINUX:
            raise CannotContain("that needs Linux 4.8 or later")
        self._test_file = Path(stores.disk, "self-test", "file")
        self._test_file.parent.mkdir()
        self._test_file.touch()
        self.files = Shadow(scope.protecting(str(self._test_file.parent)), stores)
        self._redirects = Redirects(self.files)

    def enter(self) -> None:
        """The filter is all that the process needs."""

    def attach(self, process: int) -> None:
        """The supervisor is all that the command needs."""

    def verify(self) -> None:
        """Change a file of our own, and see that the real one stays. A system may only pretend to obey."""
        file = self._test_file
        with file.open("rb") as real:
            file.write_text("changed twice")
            os.truncate(file, len("changed"))  # its path is in another register
            is_read_back = file.read_text() == "changed"
            file.unlink()
            if real.read() or not os.fstat(real.fileno()).st_nlink or not is_read_back or file.exists():
                raise CannotContain("this system did not redirect a call as it was told to")

    def handle(self, stop: Stop) -> None:
        self._redirects.handle(stop)

    def touched(self) -> Iterator[tuple[str, bool]]:
        return ((path, True) for path in self.files.touched())

    def source_of(self, path: str) -> str:
        return self.files.source_of(path)

    def close(self) -> None:
        self._redirects.close()
