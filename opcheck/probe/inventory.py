"""Which devices are here, and which dtypes each can hold."""

import subprocess
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from opcheck.core.children import child_command
from opcheck.core.dtypes import DTYPES
from opcheck.core.errors import OpcheckError
from opcheck.probe.sites import Site, find_python, find_sites
from opcheck.probe.worker import WorkerLost, Workers

if TYPE_CHECKING:
    from opcheck.knowledge.versions import Diagnosis


class Found(NamedTuple):
    site: Site
    holds: dict[str, bool | None]  # None if that could not be measured


def inventory(devices: Sequence[str], pythons: Sequence[str] = (), dtypes: bool = False) -> list[Found]:
    """Return each device in each interpreter, and with `dtypes`, which dtypes it holds."""
    with Workers() as workers:
        interpreters = dict.fromkeys(map(find_python, pythons)) or [sys.executable]
        sites = [site for python in interpreters for site in find_sites(workers, python, devices)]
        return [Found(site, {name: _holds(workers, site, name) for name in DTYPES if dtypes}) for site in sites]


def ascend_diagnosis(python: str) -> "Diagnosis":
    """Return whether the torch, torch_npu and CANN of an interpreter go together."""
    from opcheck.knowledge.versions import Install, diagnose

    command = child_command(python, "opcheck.worker.install")
    printed = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, check=False).stdout
    try:
        return diagnose(msgspec.json.decode(printed.strip().rpartition(b"\n")[2], type=Install))
    except msgspec.DecodeError:
        raise OpcheckError(f"cannot read which packages {python} has; it must be Python 3.8 or later") from None


def _holds(workers: Workers, site: Site, dtype: str) -> bool | None:
    if site.absent:
        return None
    try:
        reply = site.ready[0].ask("holds", dtype=dtype)
    except WorkerLost:
        reply = {"holds": None, "retire": True}
    if reply.get("retire"):
        site.ready[0].stop()
        site.ready[0] = workers.start(site.python, site.cards[0])
    return reply.get("holds")
