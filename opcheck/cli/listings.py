"""The three commands that list things."""

import math
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import typer

from opcheck.cli.options import Devices, Outputs, Pythons, format_option
from opcheck.cli.output import Output, paths_or_names
from opcheck.core.device_names import DEFAULT_DEVICES, parse_devices
from opcheck.core.dtypes import DTYPES, Dtype
from opcheck.core.text import plural, split_commas
from opcheck.devices import NPU
from opcheck.probe.catalogue import search
from opcheck.probe.inventory import ascend_diagnosis, inventory
from opcheck.probe.sites import advice

if TYPE_CHECKING:
    from opcheck.knowledge.versions import Diagnosis

FORMATS = ("table", "markdown", "json", "csv")
Format = Annotated[str | None, format_option(FORMATS)]


def devices(device: Devices = None, python: Pythons = None, format: Format = None, output: Outputs = None) -> None:
    """Show which devices can be probed here.

    For an NPU, it also says whether the installed torch, torch_npu, CANN and Python go together, and what to install.
    """
    from opcheck.knowledge.targets import bundled_names

    out = Output(FORMATS, format, output)
    found = inventory(parse_devices(split_commas(device)) or DEFAULT_DEVICES, paths_or_names(python))
    diagnoses = {site.python: ascend_diagnosis(site.python) for site, _ in found if site.device == NPU.type}
    rows = []
    shown = []
    for site, _ in found:
        row: dict[str, Any] = {"device": ", ".join(site.cards)}
        if python:
            row["python"] = site.python
        row["found"] = not site.absent
        what_to_do = advice(site) if site.absent else ""
        install = msgspec.to_builtins(diagnoses[site.python]) if site.device == NPU.type else {}
        rows.append(
            row | {"environment": site.environment, "reason": site.absent, "advice": what_to_do, "install": install}
        )
        shown.append(row | {"details": site.environment or f"{site.absent}. {what_to_do}"})
    remarks = []
    for path, diagnosis in diagnoses.items():
        remarks += _in_words(diagnosis, path if python else "")
    remarks.append(f"These bundled targets need no hardware: {', '.join(bundled_names())}.")
    _write(out, "devices", rows, shown, *remarks)


def _in_words(diagnosis: "Diagnosis", python: str) -> list[str]:
    parts = {name: getattr(diagnosis.install, name.lower()) for name in ("Python", "torch", "torch_npu", "CANN")}
    installed = ", ".join(f"{name} {version}" if version else f"no {name}" for name, version in parts.items())
    verdict = {
        "yes": "They go together",
        "no": "This is not a combination that the vendor lists for an NPU",
        "unknown": "Whether they go together is unknown",
    }
    return [
        f"{python or 'This environment'} has {installed}. {verdict[diagnosis.fits]} (documented: {diagnosis.source}).",
        *(f"{problem.says} {problem.fix}".strip() for problem in diagnosis.problems),
    ]


def ops(
    pattern: Annotated[
        str, typer.Argument(metavar="[PATTERN]", help="Give a name in any spelling, a part of one, or a glob.")
    ] = "",
    format: Format = None,
    output: Outputs = None,
) -> None:
    """Search the catalogue of operators."""
    from opcheck.knowledge.sources import fused_operators

    out = Output(FORMATS, format, output)
    rows = search(pattern, fused_operators())
    remark = f"{plural(len(rows), 'operator')} found. An in-place form is probed only if you name it."
    _write(out, "ops", rows, rows, remark)


def dtypes(device: Devices = None, python: Pythons = None, format: Format = None, output: Outputs = None) -> None:
    """List the dtypes, and which devices here hold them."""
    out = Output(FORMATS, format, output)
    found = inventory(parse_devices(split_commas(device)) or DEFAULT_DEVICES, paths_or_names(python), dtypes=True)
    holdings = {}
    for site, holds in found:
        name = f"{site.name} in {site.python}" if python else site.name
        holdings[name] = holds
    rows = [_dtype_row(dtype, holdings) for dtype in DTYPES.values()]
    remark = "The last column was measured on this machine."
    if absent := dict.fromkeys(site.name for site, _ in found if site.absent):
        remark += f" It is unknown for the absent devices: {', '.join(absent)}."
    _write(out, "dtypes", rows, list(map(_dtype_row_for_reading, rows)), remark)


def _dtype_row(dtype: Dtype, holdings: dict[str, Any]) -> dict[str, Any]:
    return {
        "dtype": dtype.name,
        "aliases": [*dtype.aliases, dtype.short],
        "legacy": dtype.legacy and f"torch.{dtype.legacy}",
        "bytes": dtype.size,
        "min": dtype.low,
        "max": dtype.high,
        "held": {device: holds[dtype.name] for device, holds in holdings.items()},
    }


def _dtype_row_for_reading(row: dict[str, Any]) -> dict[str, Any]:
    return {
        "dtype": row["dtype"],
        "aliases": row["aliases"],
        "legacy class": row["legacy"].removeprefix("torch."),
        "bytes": row["bytes"],
        "range": _range(row["min"], row["max"]),
        "held by": [device for device, is_held in row["held"].items() if is_held],
    }


def _range(low: float, high: float) -> str:
    if low == -high:
        return f"±{high:.5g}"
    if high <= 2**16:
        return f"{low}..{high}"
    top = _power_of_two(high)
    if isinstance(high, int):
        top += "-1"
    return f"{_power_of_two(low)}..{top}"


def _power_of_two(number: float) -> str:
    if not number:
        return "0"
    sign = "-" if number < 0 else ""
    return f"{sign}2^{math.log2(abs(number)):.0f}"


def _write(out: Output, name: str, rows: list[dict[str, Any]], shown: list[dict[str, Any]], *remarks: str) -> None:
    from opcheck.render.listing import render

    out.write(lambda kind, width: render(kind, width, name, rows if kind in ("json", "csv") else shown, remarks))
