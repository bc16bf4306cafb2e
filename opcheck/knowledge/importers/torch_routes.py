"""The kernels that torch runs for each operator, as the CPU shows them."""

from collections.abc import Iterator

import msgspec

from opcheck.core.dtypes import COMMON
from opcheck.core.matrix import built_in_cases
from opcheck.core.names import bundled_catalogue
from opcheck.core.report import Target
from opcheck.core.status import RAN, Status
from opcheck.knowledge.claims import Hop, Phase, RouteClaim
from opcheck.knowledge.importers import Ask, ImportInputs
from opcheck.knowledge.measured import required_measured_target
from opcheck.knowledge.sources import Header, Source


def read(given: ImportInputs) -> Source:
    """Return claims about the kernels that each operator reaches."""
    cpu = required_measured_target("cpu")
    with given.surveyor() as ask:
        version = ask("environment")["environment"]["torch"].partition("+")[0]
        claims = [claim for op in bundled_catalogue().base for claim in _routes(ask, op, cpu)]
    header = Header(
        name="torch-routes",
        credit=f"Derived from PyTorch {version} (BSD-3-Clause).",
        url=f"https://github.com/pytorch/pytorch/blob/v{version}/aten/src/ATen/native/native_functions.yaml",
        counts={"operators followed to their kernels": len({claim.subject for claim in claims})},
    )
    return Source(header, tuple(claims))


def _routes(ask: Ask, op: str, cpu: Target) -> Iterator[RouteClaim]:
    cases = msgspec.to_builtins(built_in_cases().get(op, ()))
    settings = {"replayed": False, "compare": False, "every_sample": False, "path": []}
    if "unknown" in ask("load", optional=True, op=op, cases=cases, use_opinfo=not cases, **settings):
        return
    alike: dict[tuple[bool, Phase, tuple[str, ...]], list[str]] = {}
    # Where the CPU refuses some cases, the others do not show all the kernels that a device would need.
    for dtype in COMMON:
        if cpu.stored(op, dtype).status in RAN - {Status.PARTIAL}:
            phases: tuple[Phase, ...] = ("forward", "backward") if cpu.stored(op, dtype).backward else ("forward",)
            for phase in phases:
                reply = ask("routes", optional=True, dtype=dtype, backward=phase == "backward")
                if routes := [set(route) for route in reply.get("routes", ())]:
                    always = set.intersection(*routes)
                    alike.setdefault((True, phase, (*sorted(always),)), []).append(dtype)
                    if sometimes := set.union(*routes) - always:
                        alike.setdefault((False, phase, (*sorted(sometimes),)), []).append(dtype)
    for (in_every_case, phase, paths), dtypes in alike.items():
        hops = tuple(tuple(Hop(*hop.split(":")) for hop in path.split(">")) for path in paths)
        yield RouteClaim(op, (*dtypes,), hops, phase, in_every_case)
