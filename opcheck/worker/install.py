"""Prints which torch, torch_npu and CANN an interpreter has. It imports none of them, since they may be broken."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import json
import os
import platform
import re
from pathlib import Path

# CANN's set_env.sh points this variable at the toolkit. Its version is in a file there, or one folder below.
_CANN_HOME = "ASCEND_HOME_PATH"
_CANN_INFO_FILES = ("ascend_*_install.info", "*/ascend_*_install.info")
_CANN_VERSION = re.compile(r"^version *= *(\S+)", re.MULTILINE | re.IGNORECASE)
_BUILT_FOR_A_GPU = re.compile(r"^(cuda|hip)\b[^=\n]*= *['\"]", re.MULTILINE)


def main() -> None:
    install = {
        "python": platform.python_version(),
        "torch": _version_of("torch"),
        "torch_npu": _version_of("torch_npu"),
        "cann": _cann_version(),
        "has_cann_home": os.path.isdir(os.environ.get(_CANN_HOME, "")),
        "is_gpu_build": _is_gpu_build(),
    }
    print(json.dumps(install))


def _version_of(package: str) -> str:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return ""


def _cann_version() -> str:
    home = os.environ.get(_CANN_HOME)
    if not home:
        return ""
    files = [path for pattern in _CANN_INFO_FILES for path in Path(home).glob(pattern)]
    for path in sorted(files, key=lambda path: "toolkit" not in path.name):
        found = os.access(path, os.R_OK) and _CANN_VERSION.search(path.read_text("utf-8", "replace"))
        if found:
            return found[1]
    return ""


def _is_gpu_build() -> bool:
    spec = importlib.util.find_spec("torch")
    file = Path(spec.origin).with_name("version.py") if spec and spec.origin else None
    return bool(file and file.is_file() and _BUILT_FOR_A_GPU.search(file.read_text("utf-8")))
