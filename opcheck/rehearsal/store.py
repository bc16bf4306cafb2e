"""The temporary folders that hold a rehearsal's writes."""

import contextlib
import fcntl
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from opcheck.rehearsal.scope import SHARED_MEMORY

_PREFIX = "opcheck-rehearsal-"
_IN_USE = "in-use"  # it is made once the folder is locked, so a folder that has it and is not locked was abandoned


class Stores(NamedTuple):
    """Where a job's writes are held. Shared memory stays in memory, since a card's driver cannot pin a disk's pages."""

    disk: str
    memory: str  # for what the job writes to /dev/shm


@contextlib.contextmanager
def new_stores() -> Iterator[Stores]:
    """Yield the empty stores of one rehearsal, and remove them afterwards."""
    can_write_memory = os.access(SHARED_MEMORY, os.W_OK)
    with new_store() as disk, new_store(SHARED_MEMORY if can_write_memory else None) as memory:
        yield Stores(disk, memory)


@contextlib.contextmanager
def new_store(parent: str | None = None) -> Iterator[str]:
    """Yield an empty folder, and remove it afterwards. Those that a killed command left are removed first."""
    for old in Path(parent or tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError), _locked(old):
            if old.lstat().st_uid == os.geteuid() and (old / _IN_USE).exists():
                _remove(str(old))
    store = os.path.realpath(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
    with _locked(Path(store), waits=True):
        try:
            Path(store, _IN_USE).touch()
            yield store
        finally:
            _remove(store)


def give_rights_of(real: str | Path, copy: str | Path) -> None:
    """Give a copy in the store the owner and the rights of a real path.

    Only root can give it away. Anyone else owns the copy, and gets as its owner the rights that they really have.
    """
    facts = os.lstat(real)
    mode = stat.S_IMODE(facts.st_mode)
    with contextlib.suppress(OSError):
        os.lchown(copy, facts.st_uid, facts.st_gid)
    if os.lstat(copy).st_uid != facts.st_uid:
        mode = mode & ~stat.S_IRWXU | sum(right for right in (os.R_OK, os.W_OK, os.X_OK) if os.access(real, right)) << 6
    if not stat.S_ISLNK(facts.st_mode):
        os.chmod(copy, mode)


@contextlib.contextmanager
def _locked(folder: Path, waits: bool = False) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if waits else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)


def _remove(store: str) -> None:
    """Remove a store. Some of its folders may be closed even to their owner."""
    for parent, folders, _ in os.walk(store):
        for folder in (os.path.join(parent, name) for name in folders):
            if not os.path.islink(folder):
                with contextlib.suppress(OSError):
                    os.chmod(folder, stat.S_IRWXU)
    shutil.rmtree(store, ignore_errors=True)
