"""Opens a wheel of torch_npu, or the folder that it was unpacked in. It is only read, never installed."""

import re
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

from opcheck.core.errors import OpcheckError

_METADATA_FOLDER = re.compile(r"torch_npu-(.+)\.dist-info")


class Wheel(NamedTuple):
    release: str
    root: Any  # a path, in an archive or not

    def text(self, file: str) -> str:
        """Return one of its files, or nothing if it lacks that one."""
        path = self.root / file
        if not path.is_file():
            return ""
        return str(path.read_bytes().decode("utf-8-sig"))


def open_wheel(path: Path) -> Wheel:
    """Return a wheel with its release."""
    try:
        root: Any = path if path.is_dir() else zipfile.Path(path)
        (release,) = (found[1] for item in root.iterdir() if (found := _METADATA_FOLDER.fullmatch(item.name)))
    except (OSError, ValueError, zipfile.BadZipFile) as error:
        raise OpcheckError(f"{path} is not a torch_npu wheel: {error}") from None
    return Wheel(release, root)
