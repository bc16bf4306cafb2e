"""Which kernels a backend has, and which of them an operator reaches there."""

import functools
from typing import NamedTuple

from opcheck.core.dtypes import COMMON, DTYPES
from opcheck.core.kernels import without_overload
from opcheck.core.names import bundled_catalogue
from opcheck.core.report import KernelList
from opcheck.knowledge.claims import CellClaim, Claim, Hop, Kind, Phase, RouteClaim
from opcheck.knowledge.index import ClaimIndex

_SIMILAR_DTYPES = {
    name: (
        name,
        *(other for other in reversed(COMMON) if DTYPES[other].kind == facts.kind),
        "float32",
        "int64",
        "complex64",
        "bool",
    )
    for name, facts in DTYPES.items()
}


class Step(NamedTuple):
    """A kernel that a call reaches."""

    kernel: str
    dtype: str
    through: tuple[str, ...] = ()  # the composites above it


class Route(NamedTuple):
    """The computing kernels that every case of a cell reaches, and those that only some cases do."""

    always: tuple[Step, ...]
    sometimes: tuple[Step, ...]
    claims: tuple[Claim, ...]
    is_exact: bool  # it was followed in this very dtype

    @property
    def steps(self) -> tuple[Step, ...]:
        """Return every kernel that any case reaches."""
        return self.always + self.sometimes


class Routes:
    def __init__(self, index: ClaimIndex, stored: KernelList | None = None) -> None:
        """`stored` is a report's own summary of a kernel list, for a target that has no claims."""
        self._index = index
        self._stored = stored
        self.route = functools.cache(self._route)
        self._witnesses = functools.cache(self._find_witnesses)
        self._paths = functools.cache(self._cut_paths)
        self.row_of = functools.cache(self._row_of)

    @functools.cached_property
    def registered(self) -> dict[str, CellClaim]:
        """Return the backend's kernels, each with the claim that names it."""
        claims = (claim for group in self._index.of_kind(Kind.KERNEL).values() for claim in group)
        return {kernel: claim for claim in claims for kernel in claim.kernels}

    @functools.cached_property
    def missing(self) -> frozenset[str]:
        """Return the overloads that need a kernel which the backend lacks."""
        if self._stored or not self.registered:
            return frozenset(self._stored.missing if self._stored else ())
        needs = (pair for claim in self._index.needs.values() for pair in claim.overloads.items())
        return frozenset(name for name, forms in needs if self.registered.keys().isdisjoint((name, *forms)))

    @functools.cached_property
    def overridden(self) -> frozenset[str]:
        """Return the composite operators that the backend replaces. What the CPU runs inside them says nothing."""
        if self._stored:
            return frozenset(self._stored.overridden)
        names = {without_overload(name) for name in self._kernels_of(Kind.COMPOSITE) if name in self.registered}
        return frozenset(row for name in names for row in bundled_catalogue().rows(f"aten::{name}"))

    @property
    def link(self) -> str:
        """Return the address of the kernel list."""
        listed = next(iter(self.registered.values()), None)
        if listed:
            return listed.link(self._index.release)
        if self._stored:
            return self._stored.source
        return ""

    @functools.cached_property
    def summary(self) -> KernelList | None:
        """Return what a report stores of the kernel list, or None if no list is known."""
        if not self.missing:
            return None
        return KernelList(self.link, (*sorted(self.missing),), (*sorted(self.overridden),))

    def lack_of(self, kernel: str) -> tuple[Claim, ...]:
        """Return the kernel list's claim that it lacks an overload. A list says that by leaving it out."""
        source = next((claim.source for claim in self.registered.values()), "")
        says = f"the backend's list of kernels lacks aten::{kernel}"
        if not source:
            return ()
        return (CellClaim(without_overload(kernel), Kind.KERNEL, says=says, url=self.link, source=source),)

    def _kernels_of(self, kind: Kind) -> list[str]:
        return [name for group in self._index.of_kind(kind).values() for claim in group for name in claim.kernels]

    def _route(self, op: str, dtype: str, phase: Phase = "forward") -> Route | None:
        """Return a cell's route. Where the CPU does not run the dtype, the route of a similar dtype stands in."""
        claims = [claim for claim in self._index.routes.get(op, ()) if claim.phase == phase]
        for followed in _SIMILAR_DTYPES.get(dtype, ()):
            in_that_dtype = [claim for claim in claims if followed in claim.dtypes]
            always = [claim for claim in in_that_dtype if claim.in_every_case]
            if not always:
                continue
            sometimes = [claim for claim in in_that_dtype if not claim.in_every_case]
            steps = self._steps(always, dtype)
            others = tuple(step for step in self._steps(sometimes, dtype) if step not in steps)
            return Route(steps, others, (*always, *sometimes), followed == dtype)
        return None

    def _steps(self, claims: list[RouteClaim], dtype: str) -> tuple[Step, ...]:
        paths = (path for claim in claims for path in self._paths(claim.paths))
        return tuple(dict.fromkeys(Step(kernel, path or dtype, through) for kernel, path, through in paths))

    def _cut_paths(self, paths: tuple[tuple[Hop, ...], ...]) -> list[Step]:
        """Return the step at which each path meets a kernel of the backend, or else its last step."""
        steps = []
        for path in paths:
            names = tuple(hop.kernel for hop in path)
            last = next((index for index, name in enumerate(names) if name in self.registered), len(names) - 1)
            steps.append(Step(names[last], path[last].dtype, names[:last]))
        return steps

    def _row_of(self, kernel: str) -> str:
        """Return the row that speaks for a kernel: of an operator's variants, the one that reaches it."""
        catalogue = bundled_catalogue()
        name = catalogue.canonical(f"aten::{without_overload(kernel)}") or without_overload(kernel)
        usual = catalogue.usual_row(name)
        for row in (usual, *catalogue.variants.get(name, ())):
            route = self.route(row, "float32")
            if route and any(kernel == step.kernel or kernel in step.through for step in route.steps):
                return row
        return usual

    def witness(self, kernel: str, dtype: str, besides: str = "") -> tuple[Claim, ...]:
        """Return the claims which show that a kernel ran on hardware, inside another operator whose test passed."""
        return next((claims for claims in self._witnesses(kernel).get(dtype, ()) if claims[0].subject != besides), ())

    def _find_witnesses(self, kernel: str) -> dict[str, list[tuple[Claim, ...]]]:
        found: dict[str, list[tuple[Claim, ...]]] = {}
        for op in self._callers.get(kernel, ()):
            for ran in (claim for claim in self._index.of_kind(Kind.RAN)[op] if not claim.api):
                for route in (self.route(op, dtype, ran.phase) for dtype in ran.dtypes):
                    if route and route.is_exact:
                        for step in route.steps:
                            if route and step.kernel == kernel:
                                found.setdefault(step.dtype, []).append((ran, *route.claims))
        return found

    @functools.cached_property
    def _callers(self) -> dict[str, dict[str, None]]:
        """Return, for each kernel, the operators that ran on hardware and that reach it."""
        callers: dict[str, dict[str, None]] = {}
        for op in self._index.of_kind(Kind.RAN):
            for path in (path for claim in self._index.routes.get(op, ()) for path in claim.paths):
                for hop in path:
                    callers.setdefault(hop.kernel, {})[op] = None
        return callers


@functools.lru_cache(maxsize=16)
def routes_of(index: ClaimIndex) -> Routes:
    """Return the routes for an index. Resolvers share them, since they take time to work out."""
    return Routes(index)
