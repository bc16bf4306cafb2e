"""What the importers need to know of torch itself: which ATen kernels an operator reaches, and what OpInfo declares."""

from __future__ import annotations

import contextlib
import functools
from typing import Any

import torch

from opcheck.worker import internals
from opcheck.worker.runner import run
from opcheck.worker.samples import declarations
from opcheck.worker.samples.base import Sample

_IMPLICIT, _EXPLICIT = "CompositeImplicitAutograd", "CompositeExplicitAutograd"
_STRUCTURED = "CompositeExplicitAutogradNonFunctional"


def survey_names() -> dict[str, Any]:
    return {"names": sorted({name.partition(".")[0] for name in internals.aten_overloads()})}


def survey_declared(device: str) -> dict[str, Any]:
    return {"ops": declarations.declared_dtypes(device)}


def survey_kernels(registered: list[str]) -> dict[str, Any]:
    """The overloads that a backend with these kernels leaves to the CPU, and the composites that it replaces."""
    backend, overloads = _backend(frozenset(registered)), internals.aten_overloads()
    return {
        "missing": [name for name in overloads if backend.lacks(name)],
        "overridden": [name for name in overloads if name in registered and internals.has_kernel(name, _IMPLICIT)],
        "computing": sorted({name.partition(".")[0] for name in overloads if internals.computes(_overload(name))}),
    }


def routes(samples: list[Sample], registered: list[str], backward: bool) -> list[dict[str, list[str]]]:
    """For each real case that runs on the CPU, the kernels that such a backend would have, lack, or need none for."""
    backend = _backend(frozenset(registered))
    found = []
    for sample in [sample for sample in samples if not sample.degenerate] or samples:
        route: dict[str, list[str]] = {"native": [], "missing": [], "views": []}
        with contextlib.suppress(Exception):
            if backward:
                run(sample, True, judged=functools.partial(backend.watching, route))
            else:
                args, kwargs = sample.arguments("cpu")
                with torch.inference_mode(), backend.watching(route):  # there, composites arrive whole
                    sample.function(*args, **kwargs)
            found.append({kind: sorted(set(names)) for kind, names in route.items()})
    return found


def _overload(name: str) -> Any:
    base, _, overload = name.partition(".")
    return getattr(getattr(torch.ops.aten, base), overload or "default")


class _Backend:
    def __init__(self, registered: frozenset[str]) -> None:
        self._registered = registered

    def lacks(self, name: str) -> bool:
        if name in self._registered or not internals.has_kernel(name, "CPU") or internals.is_host_only(name):
            return False
        if internals.has_kernel(name, _IMPLICIT) or internals.has_kernel(name, _EXPLICIT):
            return False
        if not internals.has_kernel(name, _STRUCTURED):
            return not internals.is_view(_overload(name))
        # A structured operator's plain and in-place forms call its `.out` form. Without one, it is a composite.
        wanted = internals.signature(_overload(name))
        return any(
            form != name and self.lacks(form)
            for form in _out_forms().get(name.partition(".")[0].rstrip("_"), ())
            if internals.signature(_overload(form)) == wanted
        )

    def watching(self, route: dict[str, list[str]]) -> Any:
        def follow(kernel: Any, args: Any, kwargs: Any) -> Any:
            name = internals.kernel_name(kernel)
            if name not in _known():
                return kernel(*args, **kwargs)
            implicit = internals.has_kernel(name, _IMPLICIT)
            if internals.is_view(kernel) and not implicit:
                route["views"].append(name)
            elif name not in self._registered and (implicit or internals.has_kernel(name, _EXPLICIT)):
                with self.watching(route):
                    return internals.call_composite(kernel, _IMPLICIT if implicit else _EXPLICIT, args, kwargs)
            else:
                route["missing" if self.lacks(name) else "native"].append(name)
            return kernel(*args, **kwargs)

        return internals.kernel_mode(follow)


@functools.lru_cache(maxsize=None)
def _known() -> frozenset[str]:
    return frozenset(internals.aten_overloads())


@functools.lru_cache(maxsize=None)
def _out_forms() -> dict[str, list[str]]:
    forms: dict[str, list[str]] = {}
    for name in filter(lambda name: internals.has_out(_overload(name)), _known()):
        forms.setdefault(name.partition(".")[0], []).append(name)
    return forms


_backend = functools.lru_cache(maxsize=None)(_Backend)
