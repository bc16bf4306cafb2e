"""Applies corrections.yaml: what bug reports and source code show, where the published lists mislead."""

import functools
from pathlib import Path

import msgspec
import yaml
from msgspec import Struct
from msgspec.structs import replace

from opcheck.core.dtypes import parse_dtypes
from opcheck.core.names import bundled_catalogue
from opcheck.core.report import Cell, Cells, Target
from opcheck.core.status import RAN, Status


class Correction(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    targets: list[str]
    ops: list[str]
    dtypes: list[str]
    detail: str
    source: str
    status: Status | None = None  # without one, it only adds a limit to a supported cell
    except_dtypes: list[str] = []
    only_if: list[Status] = []  # it changes only cells that say one of these
    backward: bool = False  # it is about the gradient alone


@functools.cache
def corrections() -> list[Correction]:
    return msgspec.convert(yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes()), list[Correction])


def corrected(target: Target) -> Target:
    cells: Cells = {op: dict(row) for op, row in target.ops.items()}
    applying = [correction for correction in corrections() if target.name in correction.targets]
    catalogue = bundled_catalogue().with_rows(cells)
    # A row that one correction adds is subject to the others.
    catalogue = catalogue.with_rows([op for found in applying for op in found.ops if not catalogue.rows(op)])
    for correction in applying:
        dtypes = [d for d in parse_dtypes(correction.dtypes) if d not in parse_dtypes(correction.except_dtypes)]
        for op in (op for pattern in correction.ops for op in catalogue.rows(pattern)):
            for dtype in dtypes:
                old = cells.get(op, {}).get(dtype) or target.stored(op, dtype)
                if not correction.backward:
                    new = _apply(correction, old)
                else:
                    new = replace(old, backward=_apply(correction, old.backward)) if old.backward else old
                if new is not old:
                    cells.setdefault(op, {})[dtype] = new
    return replace(target, ops=cells)


def _apply(correction: Correction, cell: Cell) -> Cell:
    if correction.only_if and cell.status not in correction.only_if:
        return cell
    if correction.status:
        gradient = cell.backward if correction.status in RAN else None
        return Cell(correction.status, correction.detail, source=correction.source, backward=gradient)
    limited = replace(cell, detail=correction.detail, source=correction.source, limits=True)
    return limited if cell.status is Status.SUPPORTED else cell
