"""The ATen operators that a torch_npu wheel has kernels for, and what follows from that for each of ours."""

import re
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec
import yaml
from msgspec import Struct

from opcheck.core.dtypes import DTYPES
from opcheck.core.errors import OpcheckError
from opcheck.core.matrix import built_in_cases
from opcheck.core.report import Target
from opcheck.core.status import RAN
from opcheck.importers.survey import Ask

KERNEL_LIST = "torch_npu/csrc/aten/npu_native_functions_by_codegen.yaml"
_SECTIONS = ("supported", "autograd", "symint")
# A composite takes the same path in every dtype of one kind, so one of each is followed.
_EXAMPLES = {"floating": ("float32", "float64"), "integer": ("int64", "uint8"), "complex": ("complex64",)}


class Route(Struct, frozen=True):
    """The ATen overloads that one case reaches."""

    native: tuple[str, ...]
    missing: tuple[str, ...]
    views: tuple[str, ...]


Routes = dict[tuple[str, str, bool], list[Route]]  # by operator, kind of dtype, and whether it is the backward pass


def read_wheel(wheel: Path) -> tuple[str, list[str]]:
    """The release, and the overloads that have a kernel. The wheel is only read, never installed."""
    try:
        root: Any = wheel if wheel.is_dir() else zipfile.Path(wheel)
        listed = yaml.safe_load((root / KERNEL_LIST).read_bytes())
        (release,) = (m[1] for item in root.iterdir() if (m := re.fullmatch(r"torch_npu-(.+)\.dist-info", item.name)))
        entries = [entry for section in _SECTIONS for entry in listed.get(section) or ()]
        names = {(entry if isinstance(entry, str) else entry["func"]).partition("(")[0].strip() for entry in entries}
    except (OSError, KeyError, ValueError, TypeError, AttributeError, zipfile.BadZipFile, yaml.YAMLError) as error:
        raise OpcheckError(f"{wheel} is not a torch_npu wheel with a readable {KERNEL_LIST}: {error}") from None
    return release, sorted(names)


def follow(ask: Ask, ops: Iterable[str], registered: list[str], cpu: Target) -> Routes:
    routes: Routes = {}
    for op in ops:
        cases = msgspec.to_builtins(built_in_cases().get(op, ()))
        settings = {"replayed": False, "compare": False, "every_sample": False, "path": []}
        if "unknown" in ask("load", optional=True, op=op, cases=cases, use_opinfo=not cases, **settings):
            continue
        for kind, examples in {**_EXAMPLES, "bool": ("bool",)}.items():
            for dtype in [d for d in examples if cpu.stored(op, d).status in RAN][:1]:
                for backward in (False, True)[: 1 + bool(cpu.stored(op, dtype).backward)]:
                    reply = ask("routes", optional=True, dtype=dtype, backward=backward, registered=registered)
                    routes[op, kind, backward] = msgspec.convert(reply.get("routes", []), list[Route])
    return routes


def routes_of(routes: Routes, op: str, dtype: str, backward: bool = False) -> list[Route]:
    """Where the CPU runs no dtype of this kind, another kind's routes stand in."""
    kinds = (DTYPES[dtype].kind, *_EXAMPLES, "bool")
    return next((found for kind in kinds if (found := routes.get((op, kind, backward)))), [])
