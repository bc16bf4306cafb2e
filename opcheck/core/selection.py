"""Lines targets up on one grid, so that they can be shown or compared."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from opcheck.core.dtypes import DTYPES
from opcheck.core.errors import OpcheckError
from opcheck.core.names import bundled_catalogue
from opcheck.core.report import Cell, Report, Target
from opcheck.core.status import Status

Grid = dict[str, set[str]]


class Selection(Struct, frozen=True):
    """An empty filter keeps everything."""

    ops: Sequence[str] = ()
    dtypes: Sequence[str] = ()
    statuses: Collection[Status] = ()
    backward: bool = False
    declared: Collection[str] = ()  # a matrix's own operators, which no target need have


def is_whole_bundle(target: Target) -> bool:
    """Named by the user, not cut to a run's grid in place of an absent device."""
    return target.origin == "bundled" and not target.absent


def line_up(targets: Sequence[Target], selection: Selection) -> Report:
    """Every target on the same cells, `unknown` where it has none. Bundled targets follow the user's own reports."""
    own = [target for target in targets if not is_whole_bundle(target)]
    grid = _grid(targets, own, selection)
    gradients = selection.backward or any(target.counts(backward=True) for target in own)

    def cell(target: Target, op: str, dtype: str) -> Cell:
        found = target.stored(op, dtype)
        return replace(found, backward=None) if found.backward and not gradients else found

    def wanted(op: str, dtype: str) -> bool:
        cells = [cell(target, op, dtype) for target in targets]
        return any(part.status in selection.statuses for whole in cells for part in (whole, whole.backward) if part)

    if selection.statuses:
        grid = {op: kept for op, dtypes in grid.items() if (kept := {d for d in dtypes if wanted(op, d)})}
    return Report(
        targets=tuple(
            replace(
                target,
                ops={op: {d: cell(target, op, d) for d in DTYPES if d in grid[op]} for op in sorted(grid)},
                sources={op: link for op, link in target.sources.items() if op in grid},
            )
            for target in targets
        )
    )


def _grid(targets: Sequence[Target], own: Sequence[Target], selection: Selection) -> Grid:
    held: Grid = {}
    for target in own or targets:
        for op, row in target.ops.items():
            held.setdefault(op, set()).update(row if own else DTYPES)
    every_dtype = {dtype for dtypes in held.values() for dtype in dtypes}
    ops: Iterable[str] = held
    if selection.ops:
        catalogue = bundled_catalogue().with_rows([*selection.declared, *(op for t in targets for op in t.ops)])
        ops = []
        for pattern in selection.ops:
            rows = catalogue.select([pattern])
            ops += [op for op in rows if op in held or not own] or rows
    return {op: set(selection.dtypes) or held.get(op, every_dtype) for op in ops}


def only_target(report: Report, name: str | None, source: str | Path) -> Report:
    try:
        return Report(targets=(report.target(name),)) if name else report
    except OpcheckError as error:
        raise OpcheckError(f"{source}: {error}") from None
