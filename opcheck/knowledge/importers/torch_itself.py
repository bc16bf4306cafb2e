"""torch itself: what each operator decomposes into, which overloads need a kernel, and which dtypes it refuses."""

from collections.abc import Iterator
from typing import Any

import msgspec

from opcheck.core.dtypes import COMMON, DTYPES
from opcheck.core.kernels import without_overload
from opcheck.core.matrix import built_in_cases
from opcheck.core.names import bundled_catalogue
from opcheck.core.report import NOT_COVERED, Target
from opcheck.core.status import RAN, Status
from opcheck.knowledge.claims import Claim, Kind, Phase
from opcheck.knowledge.importers import Ask, Given
from opcheck.knowledge.measured import measured_target, required_measured_target
from opcheck.knowledge.sources import Header, Source

_NATIVE_FUNCTIONS = "aten/src/ATen/native/native_functions.yaml"


def read(given: Given) -> Source:
    """Return claims about the kernels that each operator reaches, and the dtypes that torch refuses."""
    cpu, cuda = required_measured_target("cpu"), measured_target("cuda")
    with given.surveyor() as ask:
        declared = ask("survey_declared", device="cuda")["ops"]
        dispatch = ask("survey_dispatch")
        version = ask("environment")["environment"]["torch"].partition("+")[0]
        routes = [claim for op in bundled_catalogue().base for claim in _routes(ask, op, cpu)]
    claims = [*routes, *_dispatch(dispatch), *(c for op in bundled_catalogue().base for c in _dtypes(op, cpu))]
    claims += [claim for op in bundled_catalogue().base for claim in _on_cuda(op, cuda, declared)]
    header = Header(
        name="torch-itself",
        credit=f"Derived from PyTorch {version} (BSD-3-Clause).",
        url=f"https://github.com/pytorch/pytorch/blob/v{version}/{_NATIVE_FUNCTIONS}",
        says={
            Kind.ALWAYS_CALLS: "in torch, every case of {api} runs {kernels}",
            Kind.SOMETIMES_CALLS: "in torch, some cases of {api} run {kernels}",
            Kind.NEEDS_KERNEL: "a backend needs its own kernel for {kernels}",
            Kind.COMPOSITE: "torch builds {kernels} from other operators",
            Kind.CPU_RUNS: "the CPU runs {api} in this dtype",
            Kind.CPU_REFUSES: "the CPU refuses {api} in this dtype",
            Kind.CUDA_REFUSES: "CUDA refuses {api} in this dtype",
        },
        counts={"operators followed to their kernels": len({claim.subject for claim in routes})},
    )
    return Source(header, tuple(claims))


def _routes(ask: Ask, op: str, cpu: Target) -> Iterator[Claim]:
    cases = msgspec.to_builtins(built_in_cases().get(op, ()))
    settings = {"replayed": False, "compare": False, "every_sample": False, "path": []}
    if "unknown" in ask("load", optional=True, op=op, cases=cases, use_opinfo=not cases, **settings):
        return
    alike: dict[tuple[Kind, Phase, tuple[str, ...]], list[str]] = {}
    # Where the CPU refuses some cases, the others do not show all the kernels that a device would need.
    for dtype in (dtype for dtype in COMMON if cpu.stored(op, dtype).status in RAN - {Status.PARTIAL}):
        phases: tuple[Phase, ...] = ("forward", "backward") if cpu.stored(op, dtype).backward else ("forward",)
        for phase in phases:
            reply = ask("routes", optional=True, dtype=dtype, backward=phase == "backward")
            if routes := [set(route) for route in reply.get("routes", ())]:
                always = set.intersection(*routes)
                alike.setdefault((Kind.ALWAYS_CALLS, phase, (*sorted(always),)), []).append(dtype)
                if sometimes := set.union(*routes) - always:
                    alike.setdefault((Kind.SOMETIMES_CALLS, phase, (*sorted(sometimes),)), []).append(dtype)
    for (kind, phase, paths), dtypes in alike.items():
        yield Claim(op, kind, dtypes=(*dtypes,), phase=phase, kernels=paths)


def _dispatch(dispatch: dict[str, Any]) -> Iterator[Claim]:
    """Yield which overloads need a kernel. One that another form can serve is written `add.Tensor|add.out`."""
    needing = ["|".join(forms) for forms in dispatch["needing"].values()]
    for kind, names in ((Kind.NEEDS_KERNEL, needing), (Kind.COMPOSITE, dispatch["composites"])):
        by_base: dict[str, list[str]] = {}
        for name in names:
            by_base.setdefault(without_overload(name.partition("|")[0]), []).append(name)
        yield from (Claim(base, kind, kernels=(*overloads,)) for base, overloads in by_base.items())


def _dtypes(op: str, cpu: Target) -> Iterator[Claim]:
    for kind, statuses in ((Kind.CPU_RUNS, RAN), (Kind.CPU_REFUSES, {Status.UNSUPPORTED})):
        if dtypes := tuple(dtype for dtype in DTYPES if cpu.stored(op, dtype).status in statuses):
            yield Claim(op, kind, dtypes=dtypes)


def _on_cuda(op: str, cuda: Target | None, declared: dict[str, Any]) -> Iterator[Claim]:
    """Yield what CUDA refuses: by measurement, or where there is none, by the list that PyTorch's CI checks."""
    plain = bundled_catalogue().out_of_place.get(op, op)

    def refuses(dtype: str) -> bool:
        if cuda and (cell := cuda.stored(op, dtype)) != NOT_COVERED:
            return cell.status is Status.UNSUPPORTED
        lists = declared.get(plain)
        return bool(lists and lists["tested"] and dtype in COMMON and dtype not in lists["forward"])

    if dtypes := tuple(filter(refuses, DTYPES)):
        yield Claim(op, Kind.CUDA_REFUSES, dtypes=dtypes)
