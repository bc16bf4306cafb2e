"""The options with which a user keeps a library away from what a target lacks."""

import fnmatch
import functools

from msgspec import Struct

from opcheck.knowledge.advice import advice_file


class Switch(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    files: tuple[str, ...]  # globs for the library's files
    ops: tuple[str, ...]  # globs for the operators, APIs and packages that it avoids
    device: str
    says: str
    fix: str
    url: str


@functools.cache
def _switches() -> list[Switch]:
    return advice_file("switches", Switch)


def switch_for(device: str, file: str, op: str) -> Switch | None:
    """Return the option that avoids one thing in a library's file, if one is known."""

    def fits(name: str, globs: tuple[str, ...]) -> bool:
        return any(fnmatch.fnmatchcase(name, glob) for glob in globs)

    return next(
        (
            switch
            for switch in _switches()
            if switch.device == device and fits(file, switch.files) and fits(op, switch.ops)
        ),
        None,
    )
