"""Checks that opcheck reads a real card correctly, and makes its report fit to publish."""

import contextlib
import getpass
import re
import socket
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from opcheck.core.errors import OpcheckError
from opcheck.core.matrix import Matrix
from opcheck.core.report import Cell, Target
from opcheck.core.status import Status
from opcheck.devices import NPU
from opcheck.probe.plan import Options
from opcheck.probe.run import probe

_EVERYDAY = ("add", "mm", "nn.functional.relu")
# No release of torch_npu that opcheck knows has kernels for these, so at least one must be seen to fall back.
_ON_THE_HOST_OF_AN_NPU = ("linalg.det", "linalg.eigvalsh", "i0")
_NOT_PRIVATE = ("chip", "family")
_IP_ADDRESS = r"(?:[0-9]{1,3}\.){3}[0-9]{1,3}"
_HIDDEN = "<hidden>"


def backend_faults(device: str, options: Options) -> list[str]:
    """Probe cells whose answers are known, and return the ways in which this device's answers differ."""
    ops = (*_EVERYDAY, *_ON_THE_HOST_OF_AN_NPU)
    (target,) = probe(Matrix(ops, ("float32",), (device,)), options).report.targets
    if target.absent:
        raise OpcheckError(f"{device} cannot be probed here: {target.absent}. `opcheck devices` says what to install")
    cells = {op: target.stored(op, "float32") for op in ops}
    faults = [
        f"{name} in float32 should be supported, but it is {part.status}: {part.detail}"
        for op in _EVERYDAY
        for name, part in ((op, cells[op]), (f"the gradient of {op}", cells[op].backward))
        if part and part.status is not Status.SUPPORTED
    ]
    if target.device == NPU.type and all(cells[op].status is not Status.FALLBACK for op in _ON_THE_HOST_OF_AN_NPU):
        faults.append(
            f"none of {', '.join(_ON_THE_HOST_OF_AN_NPU)} was seen to fall back to the CPU, so opcheck may be missing"
            " this torch_npu's warnings, and would call such cells supported"
        )
    return faults


def fit_to_publish(target: Target) -> Target:
    """Return the target under the name of its chip's family, without this machine's names or addresses."""
    names = sorted(filter(None, _private_names()), key=len, reverse=True)
    private = rf"(?<![^\W_])(?:{'|'.join(map(re.escape, names))})(?![^\W_])"
    in_versions, in_messages = (re.compile(pattern, re.IGNORECASE) for pattern in (private, f"{private}|{_IP_ADDRESS}"))
    environment = {
        key: in_versions.sub(_HIDDEN, value) if isinstance(value, str) and key not in _NOT_PRIVATE else value
        for key, value in target.environment.items()
    }
    ops = {
        op: {dtype: _with_details(cell, lambda text: in_messages.sub(_HIDDEN, text)) for dtype, cell in row.items()}
        for op, row in target.ops.items()
    }
    name = str(environment.get("family") or target.device) if target.device == NPU.type else target.device
    return replace(target, name=name, environment=environment, ops=ops)


def _private_names() -> set[str]:
    host = socket.gethostname()
    names = {host, host.partition(".")[0]}
    with contextlib.suppress(KeyError, OSError, RuntimeError):  # a container's user may have no name and no home
        names |= {getpass.getuser(), Path.home().name}
    return names


def _with_details(cell: Cell, change: Callable[[str], str]) -> Cell:
    """Return the cell with its messages changed. Its call and its code are opcheck's own text."""
    return replace(cell, detail=change(cell.detail), backward=cell.backward and _with_details(cell.backward, change))
