"""The operators of the installed torch."""

import sys
from collections.abc import Iterable
from typing import Any

from opcheck.core.matrix import built_in_cases
from opcheck.core.names import Catalogue, bundled_catalogue, in_place_name, is_glob
from opcheck.probe.worker import Worker, WorkerLost, Workers


def live_catalogue(workers: Iterable[Worker]) -> Catalogue:
    """Return the operators that OpInfo has in these workers, or the bundled names if it loads in none."""
    entries: dict[str, Any] = {}
    for worker in workers:
        try:
            entries |= worker.ask("catalogue").get("entries", {})
        except WorkerLost:
            continue
    return Catalogue(entries) if entries else bundled_catalogue()


def search(pattern: str, others: Iterable[str]) -> list[dict[str, Any]]:
    """Return a row for each operator that the pattern selects, and then for each whose name contains it.

    `others` are operators that torch itself lacks.
    """
    with Workers() as workers:
        live = live_catalogue([workers.start(sys.executable, "cpu")])
    catalogue = live.with_rows(others)

    def aliases(name: str) -> list[str]:
        return list(catalogue.entries.get(name, {}).get("aliases", ()))

    def in_place(name: str) -> str:
        form = in_place_name(name, catalogue.base.get(name, name))
        return form if form in catalogue.out_of_place else ""

    names = catalogue.rows(pattern or "*") or catalogue.rows(f"npu::{pattern}" if is_glob(pattern) else pattern)
    if not is_glob(pattern):
        text = pattern.strip().lower()
        names += [
            name for name in catalogue.rows("*") if any(text in spelling.lower() for spelling in (name, *aliases(name)))
        ]
    return [
        {
            "operator": name,
            "cases": "declared" if name in built_in_cases() else "OpInfo" if name in live.base else "none",
            "in place": in_place(name),
            "aliases": aliases(name),
        }
        for name in dict.fromkeys(names or catalogue.select([pattern]))
    ]
