"""torch itself: which overloads need a kernel, and which dtypes it refuses."""

from collections.abc import Iterator
from typing import Any

from opcheck.core.dtypes import COMMON, DTYPES
from opcheck.core.kernels import without_overload
from opcheck.core.names import bundled_catalogue
from opcheck.core.report import NOT_COVERED, Target
from opcheck.core.status import RAN, Status
from opcheck.knowledge.claims import AnyClaim, CellClaim, Kind, NeedClaim
from opcheck.knowledge.importers import ImportInputs
from opcheck.knowledge.measured import measured_target, required_measured_target
from opcheck.knowledge.sources import Header, Source

_NATIVE_FUNCTIONS = "aten/src/ATen/native/native_functions.yaml"


def read(given: ImportInputs) -> Source:
    """Return claims about the overloads of ATen, and the dtypes that torch refuses."""
    cpu = required_measured_target("cpu")
    cuda = measured_target("cuda")
    with given.surveyor() as ask:
        declared = ask("survey_declared", device="cuda")["ops"]
        dispatch = ask("survey_dispatch")
        version = ask("environment")["environment"]["torch"].partition("+")[0]
    claims: list[AnyClaim] = [
        *_dispatch(dispatch),
        *(claim for op in bundled_catalogue().base for claim in _dtypes(op, cpu)),
    ]
    claims += [claim for op in bundled_catalogue().base for claim in _on_cuda(op, cuda, declared)]
    header = Header(
        name="torch-itself",
        credit=f"Derived from PyTorch {version} (BSD-3-Clause).",
        url=f"https://github.com/pytorch/pytorch/blob/v{version}/{_NATIVE_FUNCTIONS}",
        says={
            Kind.COMPOSITE: "torch builds {kernels} from other operators",
            Kind.CPU_RUNS: "the CPU runs {api} in this dtype",
            Kind.CPU_REFUSES: "the CPU refuses {api} in this dtype",
            Kind.CUDA_REFUSES: "CUDA refuses {api} in this dtype",
        },
    )
    return Source(header, tuple(claims))


def _dispatch(dispatch: dict[str, Any]) -> Iterator[AnyClaim]:
    """Yield which overloads need a kernel, and which are composites."""
    needs: dict[str, dict[str, tuple[str, ...]]] = {}
    for name, *forms in dispatch["needing"].values():
        needs.setdefault(without_overload(name), {})[name] = (*forms,)
    yield from (NeedClaim(base, overloads) for base, overloads in needs.items())
    composites: dict[str, list[str]] = {}
    for name in dispatch["composites"]:
        composites.setdefault(without_overload(name), []).append(name)
    yield from (CellClaim(base, Kind.COMPOSITE, kernels=(*names,)) for base, names in composites.items())


def _dtypes(op: str, cpu: Target) -> Iterator[CellClaim]:
    for kind, statuses in ((Kind.CPU_RUNS, RAN), (Kind.CPU_REFUSES, {Status.UNSUPPORTED})):
        if dtypes := tuple(dtype for dtype in DTYPES if cpu.stored(op, dtype).status in statuses):
            yield CellClaim(op, kind, dtypes=dtypes)


def _on_cuda(op: str, cuda: Target | None, declared: dict[str, Any]) -> Iterator[CellClaim]:
    """Yield what CUDA refuses: by measurement, or where there is none, by the list that PyTorch's CI checks."""
    plain = bundled_catalogue().out_of_place.get(op, op)

    def refuses(dtype: str) -> bool:
        if cuda and (cell := cuda.stored(op, dtype)) != NOT_COVERED:
            return cell.status is Status.UNSUPPORTED
        lists = declared.get(plain)
        return bool(lists and lists["tested"] and dtype in COMMON and dtype not in lists["forward"])

    if dtypes := tuple(filter(refuses, DTYPES)):
        yield CellClaim(op, Kind.CUDA_REFUSES, dtypes=dtypes)
