"""What PyTorch's own tests declare for CUDA and MPS, and the kernels that it has for MPS."""

from collections.abc import Iterator

import msgspec
from msgspec import Struct

from opcheck.core.dtypes import in_table_order
from opcheck.core.kernels import without_overload
from opcheck.knowledge.claims import CellClaim, Kind, Phase
from opcheck.knowledge.importers import ImportInputs
from opcheck.knowledge.sources import Header, Source

DEVICES = ("cuda", "mps")
_OPINFO = "torch/testing/_internal/common_methods_invocations.py"
_MPS_FAILURES = "torch/testing/_internal/common_mps.py"
_NATIVE_FUNCTIONS = "aten/src/ATen/native/native_functions.yaml"


class _DeclaredDtypes(Struct, frozen=True):
    forward: list[str]
    backward: list[str]
    failing: list[str]
    failing_backward: list[str]
    unimplemented: list[str]
    differentiable: bool
    tested: bool  # PyTorch's CI holds the list to the truth on this device
    only_on: str
    some_cases_fail: bool


def read(given: ImportInputs) -> Source:
    """Return claims about the dtypes that OpInfo declares, and the failures that it expects."""
    claims: list[CellClaim] = []
    counts = {}
    for device in DEVICES:
        with given.surveyor() as ask:
            declared = msgspec.convert(ask("survey_declared", device=device)["ops"], dict[str, _DeclaredDtypes])
            version = ask("environment")["environment"]["torch"].partition("+")[0]
            if device == "mps":
                claims += _kernels(ask("survey_mps_kernels")["kernels"])
        claims += [claim for op, lists in declared.items() for claim in _claims(op, lists, device)]
        counts[f"lists for {device}"] = len(declared)
        counts[f"lists that PyTorch's CI does not check on {device}"] = sum(
            not entry.tested for entry in declared.values()
        )
    header = Header(
        name="opinfo",
        credit=f"Derived from the OpInfo database of PyTorch {version} (BSD-3-Clause).",
        url=f"https://github.com/pytorch/pytorch/blob/v{version}/",
        chips=DEVICES,
        releases=(version,),
        says={
            Kind.DECLARED: "OpInfo declares these dtypes for {api}: {dtypes}",
            Kind.UNCHECKED: "PyTorch's CI does not check its list of dtypes on this device",
            Kind.EXPECTED_FAILURE: "PyTorch's own test of it is skipped or expected to fail",
            Kind.UNIMPLEMENTED: "PyTorch's tests list it as not implemented on MPS",
            Kind.KERNEL: "torch has an MPS kernel for {kernels}",
        },
        counts=counts,
    )
    return Source(header, tuple(claims))


def _claims(op: str, lists: _DeclaredDtypes, device: str) -> Iterator[CellClaim]:
    def claim(kind: Kind, url: str, dtypes: list[str], phase: Phase = "forward", says: str = "") -> CellClaim:
        return CellClaim(op, kind, dtypes=(*in_table_order(dtypes),), phase=phase, chips=(device,), url=url, says=says)

    if lists.only_on not in ("", device):
        yield claim(Kind.UNIMPLEMENTED, _OPINFO, [], says=f"PyTorch has it for {lists.only_on} only")
        return
    yield claim(Kind.DECLARED, _OPINFO, lists.forward)
    if lists.differentiable:
        yield claim(Kind.DECLARED, _OPINFO, lists.backward, "backward")
    if not lists.tested:
        yield claim(Kind.UNCHECKED, _OPINFO, [])
    if lists.some_cases_fail:
        yield claim(Kind.EXPECTED_FAILURE, _MPS_FAILURES, [], says="PyTorch expects at least one of its cases to fail")
    elif lists.failing:
        yield claim(Kind.EXPECTED_FAILURE, _MPS_FAILURES, lists.failing)
    if lists.failing_backward:
        yield claim(Kind.EXPECTED_FAILURE, _MPS_FAILURES, lists.failing_backward, "backward")
    if lists.unimplemented:
        yield claim(Kind.UNIMPLEMENTED, _MPS_FAILURES, lists.unimplemented)


def _kernels(overloads: list[str]) -> list[CellClaim]:
    by_base: dict[str, list[str]] = {}
    for name in overloads:
        by_base.setdefault(without_overload(name), []).append(name)
    return [
        CellClaim(base, Kind.KERNEL, chips=("mps",), kernels=(*names,), url=_NATIVE_FUNCTIONS)
        for base, names in by_base.items()
    ]
