"""Which devices are here, and which dtypes each can hold."""

import sys
from collections.abc import Sequence
from typing import NamedTuple

from opcheck.core.dtypes import DTYPES
from opcheck.probe.sites import Site, find_python, find_sites
from opcheck.probe.worker import WorkerLost, Workers


class Found(NamedTuple):
    site: Site
    holds: dict[str, bool | None]  # None if that could not be measured


def inventory(devices: Sequence[str], pythons: Sequence[str] = (), dtypes: bool = False) -> list[Found]:
    with Workers() as workers:
        interpreters = dict.fromkeys(map(find_python, pythons)) or [sys.executable]
        sites = [site for python in interpreters for site in find_sites(workers, python, devices)]
        return [Found(site, {name: _holds(workers, site, name) for name in DTYPES if dtypes}) for site in sites]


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
