"""Documented `cuda` and `mps` targets, from the dtypes that PyTorch's own tests declare for them."""

from collections.abc import Callable, Sequence

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from opcheck.core.dtypes import COMMON, DTYPES
from opcheck.core.errors import unknown_name
from opcheck.core.names import CASTS, Catalogue
from opcheck.core.report import Cell, Cells, Target
from opcheck.core.status import Status
from opcheck.core.text import plural
from opcheck.importers.corrections import corrected
from opcheck.importers.survey import measured_cpu, surveyor

_CHIPS = {"cuda": "NVIDIA sm_80 or later", "mps": "Apple GPU"}
_DECIDED = (*COMMON, "complex32")  # PyTorch's CI fails if one of these works and is not declared
_MOVES = ("tensor", "from_numpy", "numpy")  # OpInfo lacks them; each is a call on the host and a `to`


class _Declared(Struct, frozen=True):
    forward: list[str]
    backward: list[str]
    failing: list[str]
    failing_backward: list[str]
    unimplemented: list[str]
    differentiable: bool
    tested: bool  # PyTorch's CI holds the list to the truth on this device


def import_opinfo(devices: Sequence[str], note: Callable[[str], None]) -> list[Target]:
    for device in set(devices) - _CHIPS.keys():
        raise unknown_name("device for OpInfo's lists", device, _CHIPS)
    return [_target(device, note) for device in dict.fromkeys(devices)]


def _target(device: str, note: Callable[[str], None]) -> Target:
    with surveyor() as ask:
        declared = msgspec.convert(ask("survey_declared", device=device)["ops"], dict[str, _Declared])
        catalogue = Catalogue(ask("catalogue")["entries"])
        version = ask("environment")["environment"]["torch"].partition("+")[0]
    cpu = measured_cpu()
    cells: Cells = {op: _row(lists, device, cpu.ops.get(op, {})) for op, lists in declared.items()}
    for op, plain in catalogue.out_of_place.items():
        refused = [d for d, cell in cpu.ops.get(op, {}).items() if cell.status is Status.UNSUPPORTED]
        rule = Cell(Status.UNSUPPORTED, "torch refuses the in-place form in this dtype")
        cells[op] = {
            dtype: rule if dtype in refused and cpu.stored(plain, dtype).status is Status.SUPPORTED else cell
            for dtype, cell in cells[plain].items()
        }
    movable = {dtype: cell for dtype, cell in cells["to"].items() if cell.status is Status.SUPPORTED}
    cells |= {cast: dict(movable) for cast in CASTS if cast.removeprefix("to.") in movable}
    for op in _MOVES:
        cells[op] = {d: Cell(Status.SUPPORTED) for d in movable if cpu.stored(op, d).status is Status.SUPPORTED}
    untested = sum(not lists.tested for lists in declared.values())
    note(f"{device}: read {plural(len(declared), 'list')}; PyTorch's CI does not check {untested} of them there")
    link = f"https://github.com/pytorch/pytorch/tree/v{version}/torch/testing/_internal"
    return corrected(
        Target(
            name=device,
            device=device,
            evidence="documented",
            origin="bundled",
            environment={"chip": _CHIPS[device], "torch": version},
            credits=(f"Derived from the OpInfo database of PyTorch {version} (BSD-3-Clause).",),
            ops=cells,
            sources=dict.fromkeys(sorted(cells), link),
        )
    )


def _row(lists: _Declared, device: str, on_cpu: dict[str, Cell]) -> dict[str, Cell]:
    row = {}
    for dtype in (dtype for dtype in DTYPES if dtype in _DECIDED or dtype in lists.forward):
        # On MPS, a second test compares every declared dtype with the CPU.
        credible = lists.tested or device == "mps" or (dtype in on_cpu and on_cpu[dtype].status is Status.SUPPORTED)
        cell = _cell(dtype, lists.forward, lists.failing, lists.tested, credible)
        if dtype in lists.unimplemented:
            cell = Cell(Status.UNSUPPORTED, "PyTorch's tests list it as not implemented on MPS")
        if cell.status is Status.SUPPORTED and lists.differentiable and DTYPES[dtype].kind in ("floating", "complex"):
            cell = replace(cell, backward=_cell(dtype, lists.backward, lists.failing_backward, lists.tested, credible))
        row[dtype] = cell
    return row


def _cell(dtype: str, listed: list[str], failing: list[str], tested: bool, credible: bool) -> Cell:
    if dtype in failing:
        return Cell(Status.UNKNOWN, "declared, but PyTorch's own test of it is skipped or expected to fail")
    if dtype in listed and credible:
        return Cell(Status.SUPPORTED)
    if tested and dtype in _DECIDED:
        return Cell(Status.UNSUPPORTED, "not among the dtypes that OpInfo declares")
    return Cell(Status.UNKNOWN, "PyTorch's CI does not check its list of dtypes on this device")
