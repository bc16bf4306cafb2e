"""The one error that means "opcheck could not do the job"."""

from __future__ import annotations

import difflib
from typing import Callable, Iterable, TypeVar

Typed = TypeVar("Typed")
T = TypeVar("T")


class OpcheckError(Exception):
    """Bad input, or a job that cannot be done. The command prints it and exits 2."""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> OpcheckError:
    """Return an error that names the nearest match, or the choices when they are few."""
    by_lowercase = {choice.lower(): choice for choice in known}
    nearest = difflib.get_close_matches(name.lower()[:100], by_lowercase, n=1, cutoff=0.55)
    if nearest:
        hint = f"; did you mean {by_lowercase[nearest[0]]!r}?"
    else:
        hint = f"; choose from {', '.join(by_lowercase.values())}" if 0 < len(by_lowercase) <= 24 else ""
    return OpcheckError(f"unknown {kind} {name[:100]!r}{hint}")


def parse_each(parse: Callable[[Typed], T], names: Iterable[Typed]) -> list[T]:
    """Return each name parsed. If any is bad, raise one error that names every bad one."""
    parsed = []
    faults = []
    for name in names:
        try:
            parsed.append(parse(name))
        except OpcheckError as error:
            faults.append(str(error))
    if faults:
        raise OpcheckError("\n".join(dict.fromkeys(faults)))
    return parsed


def faulty_file(path: object, faults: list[str]) -> OpcheckError:
    """Return one error that lists all the faults of a file."""
    faults = list(dict.fromkeys(line for fault in faults for line in fault.splitlines()))
    if len(faults) == 1:
        return OpcheckError(f"{path}: {faults[0]}")
    return OpcheckError("\n  - ".join([f"{path} has {len(faults)} faults:", *faults]))
