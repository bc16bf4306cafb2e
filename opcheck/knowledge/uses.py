"""What a target says of an API or a package."""

import fnmatch
import functools
import re
from collections.abc import Collection, Iterable
from typing import get_args

from msgspec.structs import replace

from opcheck.core.errors import parse_each, unknown_name
from opcheck.core.status import Status
from opcheck.knowledge.claims import UseClaim, UseKind
from opcheck.knowledge.rule_ids import RuleId
from opcheck.knowledge.rulings import Knowledge, Ruling
from opcheck.knowledge.sources import bundled_sources

# The names that belong to one type of device. For autocast and GradScaler, the argument tells.
_DEVICE_OF = {
    "cuda": re.compile(r"cuda|nccl|Tensor\.cuda|torch\.cuda\..*|torch\.version\.cuda"),
    "npu": re.compile(r"npu|hccl|Tensor\.npu|torch\.npu\..*|torch_npu(\..*)?"),
    "mps": re.compile(r"mps|torch\.mps\..*"),
    "xpu": re.compile(r"xpu|xccl|Tensor\.xpu|torch\.xpu\..*"),
}
_SUBMODULE_OF_CUDA = re.compile(r"^torch\.cuda\.(random|memory|graphs|streams)\.(?!_)")


def device_of(name: str, argument: str = "") -> str:
    """Return the type of device that an API belongs to, or nothing if it serves any."""
    devices = (device for device, names in _DEVICE_OF.items() if names.fullmatch(name) or argument == device)
    return next(devices, "")


def at_top_level(name: str) -> str:
    """Return `torch.cuda.empty_cache` for `torch.cuda.memory.empty_cache`, which is the same function."""
    return _SUBMODULE_OF_CUDA.sub("torch.cuda.", name)


def _spelled(name: str, kind: UseKind) -> str:
    """Return a name as claims spell it. A package may be typed as pip names it, such as `Flash-Attn`."""
    return re.sub(r"[-.]", "_", name.lower()) if kind == "package" else name


def claims_about(known: Knowledge, kind: UseKind, name: str) -> list[UseClaim]:
    """Return the claims of one kind that name it, those with its exact name first."""
    by_subject, name = known.index.uses[kind], _spelled(name, kind)
    return [claim for subject in (name, *_globs_for(name, kind)) for claim in by_subject.get(subject, ())]


@functools.cache
def _globs_for(name: str, kind: UseKind) -> list[str]:
    return [glob for of, glob in _subjects() if of == kind and glob != name and fnmatch.fnmatchcase(name, glob)]


def ruling_on(known: Knowledge, kind: UseKind, name: str, argument: str = "") -> Ruling | None:
    """Return the ruling on one use, if any claim of this kind speaks of it."""
    claims = (claim for claim in claims_about(known, kind, name) if not claim.with_build)
    return next((_ruling(claim) for claim in claims if fnmatch.fnmatchcase(argument, claim.given or "*")), None)


def ruling_on_package(known: Knowledge, name: str, builds: Collection[str]) -> Ruling | None:
    """Return the ruling on a package, for a user who has these builds. A build that they have needs no fix."""
    claims = claims_about(known, "package", name)
    claim = next((one for one in claims if one.with_build in builds), None)
    if not claim and not (claim := next((one for one in claims if not one.with_build), None)):
        return None
    if claim.status is not Status.SUPPORTED and not claim.with_build and _spelled(name, "package") in builds:
        claim = replace(claim, status=Status.SUPPORTED, says="you have a build for the target", fix="")
    return _ruling(replace(claim, fix="") if claim.needs_build in builds else claim)


def is_declared(known: Knowledge, name: str, builds: Collection[str]) -> bool:
    """Return whether the user has declared a package, or the build that takes its place on this target."""
    return name in builds or any(claim.with_build in builds for claim in claims_about(known, "package", name))


def _ruling(claim: UseClaim) -> Ruling:
    rule = RuleId.LEFT_OVER if claim.kind == "leftover" else RuleId.DESCRIBED
    status = claim.status or Status.UNKNOWN
    return Ruling(status, rule, claim.words, (claim,), doubted=status is Status.UNKNOWN, fact=claim.kind)


def rulings_on(known: Knowledge, name: str) -> list[Ruling]:
    """Return the ruling on a name whatever it is given, and then those for single arguments."""
    claims = [claim for kind in get_args(UseKind) for claim in claims_about(known, kind, name)]
    general = next((_ruling(claim) for claim in claims if not claim.given and not claim.with_build), None)
    own = [_ruling(claim) for claim in claims if claim.given or claim.with_build]
    if general or own:
        return [general, *own] if general else own
    return [Ruling(Status.UNKNOWN, RuleId.NO_SOURCE, "no source names a problem with it on this target")]


@functools.cache
def bundled_claims() -> list[UseClaim]:
    """Return the claims about APIs and packages, on any chip."""
    return [claim for source in bundled_sources() for claim in source.claims if isinstance(claim, UseClaim)]


@functools.cache
def _subjects() -> list[tuple[UseKind, str]]:
    return list(dict.fromkeys((claim.kind, claim.subject) for claim in bundled_claims()))


def is_known(name: str) -> bool:
    """Return whether any claim is about an API or a package of this name."""
    return any(fnmatch.fnmatchcase(_spelled(name, kind), subject) for kind, subject in _subjects())


def cuda_package(name: str) -> str | None:
    """Return the name of a package that needs CUDA, as claims spell it, or None for any other package."""
    name = _spelled(name, "package")
    return name if ("package", name) in _subjects() or _globs_for(name, "package") else None


def cuda_packages() -> tuple[str, ...]:
    """Return the names under which the packages that need CUDA are imported."""
    return tuple(subject for kind, subject in _subjects() if kind == "package" and subject.isidentifier())


@functools.cache
def _builds() -> frozenset[str]:
    return frozenset(claim.with_build for claim in bundled_claims() if claim.with_build)


def build_named(name: str) -> str | None:
    """Return the name of a build for another device, such as triton-ascend, as claims spell it."""
    return spelled if (spelled := _spelled(name, "package")) in _builds() else None


def parse_builds(names: Iterable[str]) -> tuple[str, ...]:
    """Return the builds that a user declares. Each is named as pip or `import` names it, with or without a version."""

    def parse(name: str) -> str:
        bare = re.split(r"[=<>~\s]", name.strip())[0]
        if found := build_named(bare) or cuda_package(bare):
            return found
        raise unknown_name(
            "package for --have", name, [one.replace("_", "-") for one in (*_builds(), *cuda_packages())]
        )

    return tuple(sorted(set(parse_each(parse, names))))


def portable_packages() -> tuple[str, ...]:
    """Return the packages that run on the host too, so that an installed one needs no stub."""
    return tuple({claim.subject: None for claim in bundled_claims() if claim.runs_on_the_host})
