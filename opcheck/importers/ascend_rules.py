"""From the vendor's entries and the kernel list to one chip's cells. docs/targets.md gives the reason for each rule."""

import re

from msgspec.structs import replace

from opcheck.core.dtypes import COMMON, DTYPES
from opcheck.core.names import CASTS, bundled_catalogue, operator_name
from opcheck.core.report import Cell, Kernels, Target
from opcheck.core.status import RAN, Status
from opcheck.importers.ascend_kernels import Route, Routes, routes_of
from opcheck.importers.ascend_tables import Entry

# The lists are often too narrow in these, so their absence decides nothing.
_MAINSTREAM = ("bool", "int32", "int64", "float16", "bfloat16", "float32")
_MATRIX_PRODUCT = re.compile(r"(add|badd|addb)?b?m[mv]|matmul|(nn\.functional\.)(linear|bilinear|conv\w*)|einsum|v?dot")
# They allocate, or move data between the host and the device, and compute nothing.
_STORAGE = re.compile(r"(new_)?empty\w*|resize_(as_)?|tensor|item|from_numpy|numpy|to|scalar_tensor")
_COPIES = re.compile(r"clone|contiguous|copy_|_to_copy|empty\w*(\.\w+)?")
_CONSTANT = re.compile(r"(new_)?(ones|zeros|full)(_like)?")
_UNLISTED = "not in the vendor's list"


class Rules:
    def __init__(
        self, chip: str, entries: dict[str, list[Entry]], routes: Routes, kernels: Kernels, cpu: Target
    ) -> None:
        self._chip, self._entries, self._routes, self._kernels, self._cpu = chip, entries, routes, kernels, cpu

    def row(self, op: str, family: str) -> dict[str, Cell]:
        """Only the dtypes that some source speaks of."""
        cells = {dtype: self._cell(op, family, dtype) for dtype in DTYPES}
        return {dtype: self._with_gradient(op, dtype, cell) for dtype, cell in cells.items() if cell}

    def page(self, op: str, family: str) -> Entry | None:
        """The entry to link to: the operator's own, with a list if there is one."""
        base = bundled_catalogue().base.get(op, op)
        entries = self._entries_for(op, family)
        return max(entries, key=lambda e: (operator_name(e.api) == base, bool(e.only), e.file), default=None)

    def _entries_for(self, op: str, family: str) -> list[Entry]:
        """The family's, but not those of another variant, as nn.ReflectionPad2d is to a constant pad."""
        others = set(bundled_catalogue().variants.get(family, ())) - {op, family}
        entries = self._entries.get(family, ())
        return [entry for entry in entries if self._chip in entry.ticks and operator_name(entry.api) not in others]

    def _cell(self, op: str, family: str, dtype: str) -> Cell | None:
        routes = routes_of(self._routes, op, dtype)
        on_cpu = self._cpu.stored(op, dtype).status
        if _STORAGE.fullmatch(op) or (routes and all(r.views and not r.native and not r.missing for r in routes)):
            if dtype in COMMON and on_cpu is Status.UNSUPPORTED:
                return Cell(Status.UNSUPPORTED, "torch refuses it in this dtype on any device")
            if dtype in COMMON:
                return Cell(Status.SUPPORTED) if on_cpu in RAN else None
            return None
        listed = self._listed(op, family, dtype, routes)
        if op in CASTS and listed and listed.status is Status.SUPPORTED:
            listed = self._listed(op, family, op.removeprefix("to."), routes)
        missing = _missing(routes)
        if not missing:
            return listed
        if on_cpu is Status.UNSUPPORTED and all(route.missing for route in routes):
            return Cell(Status.UNSUPPORTED, "it falls back to the CPU, which refuses it", source=self._kernels.source)
        if (
            on_cpu not in RAN
            or dtype not in COMMON
            or (listed and listed.status is Status.UNSUPPORTED and _computes(routes))
        ):
            return listed
        return self._fallback(routes, listed or Cell(Status.UNKNOWN, "never listed"))

    def _fallback(self, routes: list[Route], otherwise: Cell) -> Cell:
        missing = _missing(routes)
        cell = Cell(Status.FALLBACK, f"no NPU kernel for aten::{missing[0]}", source=self._kernels.source)
        if all(route.missing for route in routes):
            return cell
        return replace(cell, detail=f"{cell.detail}, which some calls need", when=missing, otherwise=otherwise)

    def _listed(self, op: str, family: str, dtype: str, routes: list[Route]) -> Cell | None:
        entries = own = self._entries_for(op, family)
        only_copies = all(_COPIES.fullmatch(name) for route in routes for name in route.native)
        if only_copies and family != "to" and any(route.views for route in routes):  # a view if it can, else a copy
            entries = entries + [entry for entry in self._entries.get("clone", ()) if entry.ticks.get(self._chip)]
        ticked = [entry for entry in entries if entry.ticks[self._chip]]
        if not ticked:
            detail = "sources disagree: the vendor's table has a cross, but torch_npu has the kernels"
            return Cell(Status.UNKNOWN, detail) if entries and dtype in COMMON else None
        mode = ("为" if op.endswith(".constant") else "非", "")
        lists = [(e, e.only[self._chip, m]) for e in ticked for m in mode if (self._chip, m) in e.only]
        allowing = [e for e, dtypes in lists if dtype in dtypes and dtype not in e.never.get(self._chip, ())]
        argument = next((entry.argument for entry in (*allowing, *(e for e, _ in lists))), "")
        on_cpu = self._cpu.stored(op, dtype).status
        if any(dtype in entry.never.get(self._chip, ()) for entry in ticked):
            if allowing:
                return Cell(Status.UNKNOWN, "sources disagree: one of the vendor's entries excludes it")
            return Cell(Status.UNSUPPORTED, "the vendor excludes it")
        if (
            allowing
            and dtype not in _MAINSTREAM
            and any(e in own for e, _ in lists)
            and not any(e in own for e in allowing)
        ):
            return Cell(Status.UNKNOWN, "sources disagree: its own list lacks the dtype, and that of a copy has it")
        if allowing and on_cpu is Status.UNSUPPORTED and op != family:
            return Cell(Status.UNKNOWN, "listed for the operator, but the CPU refuses this form of it")
        if allowing or (not lists and dtype in _MAINSTREAM and (on_cpu in RAN or self._is_extra(op, dtype))):
            return Cell(
                Status.SUPPORTED,
                "the vendor notes that it may fall back to the CPU" if any(e.may_fall_back for e in ticked) else "",
                argument=argument,
                limits=any(entry.limits for entry in ticked),
            )
        if not lists:
            return Cell(Status.UNKNOWN, "ticked, with no list of dtypes") if dtype in COMMON else None
        filled = self._listed("fill_", "fill", dtype, []) if _CONSTANT.fullmatch(family) else None
        if filled and filled.status is Status.SUPPORTED:
            return Cell(Status.UNKNOWN, "sources disagree: its own list lacks the dtype, and that of fill_ has it")
        exact = DTYPES[dtype].kind in ("bool", "integer")
        decided = dtype not in _MAINSTREAM or (exact and (_MATRIX_PRODUCT.fullmatch(family) is not None))
        return Cell(Status.UNSUPPORTED if decided else Status.UNKNOWN, _UNLISTED, argument=argument)

    def _is_extra(self, op: str, dtype: str) -> bool:
        """OpInfo lacks it, so the CPU target cannot say which dtypes it takes."""
        return op not in self._cpu.ops and dtype == "float32"

    def _with_gradient(self, op: str, dtype: str, cell: Cell) -> Cell:
        """The tables do not tell a gradient from its operator, so only the kernel list can."""
        routes = routes_of(self._routes, op, dtype, backward=True)
        if cell.status not in RAN or not routes or DTYPES[dtype].kind not in ("floating", "complex"):
            return cell
        same = Cell(cell.status, cell.detail if cell.status is not Status.SUPPORTED else "", source=cell.source)
        same = replace(same, when=cell.when, otherwise=cell.otherwise)
        if _missing(routes) and op not in self._kernels.overridden:
            return replace(cell, backward=self._fallback(routes, cell.otherwise or same))
        return replace(cell, backward=same)


def _missing(routes: list[Route]) -> tuple[str, ...]:
    return tuple(sorted({name for route in routes for name in route.missing}))


def _computes(routes: list[Route]) -> bool:
    """Whether some call stays on the device, where the vendor's list rules."""
    return not all(route.missing for route in routes)
