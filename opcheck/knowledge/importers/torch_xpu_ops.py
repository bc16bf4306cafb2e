"""intel/torch-xpu-ops, which holds torch's kernels for Intel GPUs. Give a checkout of it.

Its tests run OpInfo with CUDA's dtypes and a few changes, so the installed torch is read too.
"""

import ast
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from opcheck.core.dtypes import in_table_order
from opcheck.core.errors import OpcheckError
from opcheck.core.files import MIB, read_bytes
from opcheck.core.kernels import without_overload
from opcheck.core.status import Status
from opcheck.knowledge.claims import EVERY_OPERATOR, CellClaim, Kind
from opcheck.knowledge.importers import ImportInputs
from opcheck.knowledge.importers.readers import cpp
from opcheck.knowledge.sources import Header, Source

_FALLBACKS = "src/ATen/native/xpu/XPUFallback.cpp"
_CHANGES = "test/xpu/xpu_test_utils.py"
_SKIPS = "test/xpu/skip_list_common.py"
_COLLECTIVES = "src/xccl/xccl.h"
_FALLBACK_LIST = re.compile(r"fallback_list = \{(.*?)\};", re.DOTALL)
_COLLECTIVE_DTYPE = re.compile(r"\{(at::k\w+), onecclDataType_t::")
_REDUCTIONS = ("all_reduce", "reduce", "reduce_scatter", "reduce_scatter_tensor")
_TRANSFERS = (
    "all_gather all_gather_into_tensor all_to_all all_to_all_single broadcast gather scatter send isend recv irecv"
)


def read(given: ImportInputs) -> Source:
    """Return claims about the declared dtypes, the skipped tests, the fallbacks and the collectives."""
    root = given.only_path("a checkout of intel/torch-xpu-ops")
    with given.surveyor() as ask:
        declared = {device: ask("survey_declared", device=device)["ops"] for device in ("xpu", "cuda", "cpu")}
        needing = ask("survey_dispatch")["needing"].values()
        version = ask("environment")["environment"]["torch"].partition("+")[0]
    fallbacks = list(_fallbacks(_text(root, _FALLBACKS), needing))
    claims = [*_lists(root, declared), *fallbacks, _without_float64(root), *_collectives(_text(root, _COLLECTIVES))]
    header = Header(
        name="torch-xpu-ops",
        credit=f"Derived from intel/torch-xpu-ops (Apache-2.0), and the OpInfo of PyTorch {version} (BSD-3-Clause).",
        url=f"https://github.com/intel/torch-xpu-ops/blob/{given.revision}/",
        chips=("xpu", "intel-arc-a"),
        releases=(version,),
        says={
            Kind.DECLARED: "Intel's tests hold {api} to these dtypes: {dtypes}",
            Kind.UNCHECKED: "Intel's tests do not check its list of dtypes",
            Kind.EXPECTED_FAILURE: "Intel's tests skip it altogether",
            Kind.UNIMPLEMENTED: "PyTorch has it for another device only",
            Kind.HOST_KERNEL: "an Intel GPU has no kernel for aten::{api}, so it runs on the CPU",
            Kind.TAKES: "the XCCL backend takes {dtypes}",
        },
        counts={"lists": len(declared["xpu"]), "overloads that fall back": len(fallbacks)},
    )
    return Source(header, tuple(claims))


def _text(root: Path, file: str) -> str:
    return read_bytes(root / file, MIB).decode(errors="replace")


def _link(file: str, text: str, words: str) -> str:
    if words not in text:
        raise OpcheckError(f"{file} no longer has {words}")
    return f"{file}#L{text.count(chr(10), 0, text.index(words)) + 1}"


def _assigned(root: Path, file: str, name: str) -> ast.expr:
    for node in ast.parse(_text(root, file)).body:
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == name:
            return node.value
    raise OpcheckError(f"{file} no longer has {name}")


def _value(node: ast.AST | None) -> Any:
    """Return what a literal holds. A dtype of torch becomes its name, and anything else that is computed is None."""
    match node:
        case ast.Dict(keys, values):
            return dict(zip(map(_value, keys), map(_value, values), strict=True))
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            return list(map(_value, items))
        case ast.Attribute(attr=text) | ast.Constant(value=str(text)):
            return text
    return None


def _lists(root: Path, declared: dict[str, dict[str, Any]]) -> Iterator[CellClaim]:
    as_on_the_cpu = _value(_assigned(root, _CHANGES, "_ops_without_cuda_support"))
    more = _value(_assigned(root, _CHANGES, "_ops_dtype_different_cuda_support"))
    skips = _value(_assigned(root, _SKIPS, "skip_dict"))["test_ops_xpu.py"]
    skips_text = _text(root, _SKIPS)
    url = _link(_CHANGES, _text(root, _CHANGES), "def align_supported_dtypes")
    for op, declaration in declared["xpu"].items():
        if declaration["only_on"]:  # Intel's tests also run those that are marked for CUDA, but for these
            if "jiterator" in op or declaration["only_on"] == "cpu":
                yield CellClaim(op, Kind.UNIMPLEMENTED, url=url)
            continue
        cpu = declared["cpu"][op]
        cuda = declared["cuda"][op]
        added = more.get(op, {})
        forward = [*(cpu if op in as_on_the_cpu else declaration)["forward"], *added.get("forward", ())]
        yield CellClaim(op, Kind.DECLARED, dtypes=(*in_table_order(forward),), url=url)
        if declaration["differentiable"]:
            backward = [*(cpu if op in as_on_the_cpu else cuda)["backward"], *added.get("backward", ())]
            yield CellClaim(op, Kind.DECLARED, dtypes=(*in_table_order(backward),), phase="backward", url=url)
        if not (declaration["tested"] and cuda["tested"]):
            yield CellClaim(op, Kind.UNCHECKED, url=url)
        for skip in skips:
            if skip in f"test_dtypes_{op.replace('.', '_')}_xpu":
                kind = Kind.UNCHECKED if skip.startswith("test_") else Kind.EXPECTED_FAILURE
                yield CellClaim(op, kind, url=_link(_SKIPS, skips_text, f'"{skip}"'))


def _fallbacks(code: str, needing: list[list[str]]) -> Iterator[CellClaim]:
    """Yield a claim for each overload that falls back, with the forms that torch builds from it."""
    listed = _FALLBACK_LIST.search(code)
    if not listed:
        raise OpcheckError(f"{_FALLBACKS} no longer has fallback_list")
    for name in re.findall(r'"([\w.]+)"', listed[1]):
        forms = {name, *(first for first, *others in needing if name in others)}
        url = _link(_FALLBACKS, code, f'"{name}",')
        for base in {without_overload(form) for form in forms}:
            kernels = sorted(form for form in forms if without_overload(form) == base)
            yield CellClaim(base, Kind.HOST_KERNEL, kernels=(*kernels,), url=url)


def _without_float64(root: Path) -> CellClaim:
    return CellClaim(
        EVERY_OPERATOR,
        Kind.EXCLUDED,
        dtypes=("float64", "complex128"),
        chips=("intel-arc-a",),
        says="this card has no float64 arithmetic, and only emulates casts",
        url=_link(_CHANGES, _text(root, _CHANGES), "has_fp64=0"),
    )


def _collectives(code: str) -> Iterator[CellClaim]:
    dtypes = in_table_order(filter(None, map(cpp.dtype_of, _COLLECTIVE_DTYPE.findall(code))))
    url = _link(_COLLECTIVES, code, "xcclDatatypes")
    for name in (*_REDUCTIONS, *_TRANSFERS.split()):
        taken = (dtype for dtype in dtypes if name not in _REDUCTIONS or not dtype.startswith("float8"))
        yield CellClaim(f"distributed.{name}", Kind.TAKES, dtypes=(*taken,), status=Status.UNSUPPORTED, url=url)
