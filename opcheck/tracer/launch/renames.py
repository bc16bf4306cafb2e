"""Lets a rename cross the borders of a rehearsal, which the kernel takes for the borders of disks.

Many programs write a temporary file and then rename it into their own folder.
"""

import errno
import os
import shutil
import tempfile
from typing import Any

from opcheck.tracer.patches import Patches


def install(patches: Patches) -> None:
    for name in ("rename", "replace"):
        patches.wrap(os, name, _rename_or_move)


def _rename_or_move(real: Any, /, src: Any, dst: Any, **folders: Any) -> None:
    try:
        real(src, dst, **folders)
    except OSError as error:
        if error.errno != errno.EXDEV or any(folder is not None for folder in folders.values()):
            raise
        _move(real, os.fsdecode(src), os.fsdecode(dst))


def _move(rename: Any, old: str, new: str) -> None:
    """Copy beside the new name first, so that the new name still appears in one step."""
    is_folder = os.path.isdir(old) and not os.path.islink(old)
    with tempfile.TemporaryDirectory(prefix=".", dir=os.path.dirname(os.path.abspath(new))) as folder:
        draft = os.path.join(folder, "draft")
        if is_folder:
            shutil.copytree(old, draft, symlinks=True)
        else:
            shutil.copy2(old, draft, follow_symlinks=False)
        rename(draft, new)
    if is_folder:
        (shutil.rmtree(old))
    else:
        (os.unlink(old))
