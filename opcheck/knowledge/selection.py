"""Lines targets up on one grid, so that they can be shown or compared."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from msgspec import Struct

from opcheck.core.dtypes import DTYPES
from opcheck.core.errors import OpcheckError
from opcheck.core.names import bundled_catalogue
from opcheck.core.report import Report, Target
from opcheck.core.status import Status
from opcheck.knowledge.resolver import Resolver
from opcheck.knowledge.sources import fused_operators

Grid = dict[str, set[str]]


class Selection(Struct, frozen=True):
    """The cells that the user asked for. An empty filter keeps everything."""

    ops: Sequence[str] = ()
    dtypes: Sequence[str] = ()
    statuses: Collection[Status] = ()
    backward: bool = False
    declared: Collection[str] = ()  # a matrix's own operators, which no target need have
    is_searched: bool = False  # it is for a page, where a row that nobody asks for does no harm


def is_whole_bundle(target: Target) -> bool:
    """Return whether the user named this bundled target. One that fills in for an absent device is cut to a grid."""
    return target.origin == "bundled" and not target.absent


def line_up(resolvers: Sequence[Resolver], selection: Selection) -> Report:
    """Return every target on the same cells. Bundled targets follow the user's own reports."""
    own = [resolver.target for resolver in resolvers if not is_whole_bundle(resolver.target)]
    grid = _grid(resolvers, own, selection)
    gradients = selection.backward or any(target.counts(backward=True) for target in own)

    def wanted(op: str, dtype: str) -> bool:
        cells = [resolver.cell(op, dtype, gradients) for resolver in resolvers]
        return any(part.status in selection.statuses for whole in cells for part in (whole, whole.backward) if part)

    if selection.statuses:
        grid = {op: kept for op, dtypes in grid.items() if (kept := {d for d in dtypes if wanted(op, d)})}
    rows = {op: [dtype for dtype in DTYPES if dtype in grid[op]] for op in sorted(grid)}

    def on_grid(resolver: Resolver) -> Target:
        return resolver.holding({op: {d: resolver.cell(op, d, gradients) for d in rows[op]} for op in rows})

    return Report(targets=tuple(map(on_grid, resolvers)))


def _grid(resolvers: Sequence[Resolver], own: Sequence[Target], selection: Selection) -> Grid:
    held: Grid = {} if own else {op: set(DTYPES) for resolver in resolvers for op in resolver.rows()}
    # That one vendor's own operators are absent from another's device says nothing, so they must be asked for.
    has_several_devices = len({resolver.target.device for resolver in resolvers}) > 1
    unasked = set(fused_operators()) if has_several_devices and not selection.is_searched else set()
    held = {op: dtypes for op, dtypes in held.items() if op not in unasked}
    for target in own:
        for op, row in target.ops.items():
            held.setdefault(op, set()).update(row)
    every_dtype = {dtype for dtypes in held.values() for dtype in dtypes}
    ops: Iterable[str] = held
    if selection.ops:
        stored = (op for resolver in resolvers for op in resolver.rows())
        catalogue = bundled_catalogue().with_rows([*selection.declared, *stored])
        catalogue.select(selection.ops)  # one error names every unknown operator
        ops = []
        for rows in map(catalogue.rows, selection.ops):
            ops += [op for op in rows if op in held or not (own or op in unasked)] or rows
    return {op: set(selection.dtypes) or held.get(op, every_dtype) for op in ops}


def only_target(report: Report, name: str | None, source: str | Path) -> Report:
    """Return the report with only the named target, or whole if none is named."""
    try:
        return Report(targets=(report.target(name),)) if name else report
    except OpcheckError as error:
        raise OpcheckError(f"{source}: {error}") from None
