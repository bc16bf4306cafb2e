"""What a target says of an API or a package."""

import fnmatch
import functools
import re
from collections.abc import Collection, Iterable

from msgspec.structs import replace

from opcheck.core.errors import parse_each, unknown_name
from opcheck.core.status import Status
from opcheck.knowledge.claims import Claim, Kind
from opcheck.knowledge.rulings import Knowledge, Ruling
from opcheck.knowledge.sources import bundled_sources

USE_KINDS = (Kind.API, Kind.LEFTOVER, Kind.PACKAGE)
# The names that belong to one type of device. For autocast and GradScaler, the argument tells.
_DEVICE_OF = {
    "cuda": re.compile(r"cuda|nccl|Tensor\.cuda|torch\.cuda\..*|torch\.version\.cuda"),
    "npu": re.compile(r"npu|hccl|Tensor\.npu|torch\.npu\..*|torch_npu(\..*)?"),
    "mps": re.compile(r"mps|torch\.mps\..*"),
}
_SUBMODULE_OF_CUDA = re.compile(r"^torch\.cuda\.(random|memory|graphs|streams)\.(?!_)")
_HAVE = re.compile(r"--have ([\w-]+)")


def device_of(name: str, argument: str = "") -> str:
    """Return the type of device that an API belongs to, or nothing if it serves any."""
    devices = (device for device, names in _DEVICE_OF.items() if names.fullmatch(name) or argument == device)
    return next(devices, "")


def at_top_level(name: str) -> str:
    """Return `torch.cuda.empty_cache` for `torch.cuda.memory.empty_cache`, which is the same function."""
    return _SUBMODULE_OF_CUDA.sub("torch.cuda.", name)


def _spelled(name: str, kind: Kind) -> str:
    """Return a name as claims spell it. A package may be typed as pip names it, such as `Flash-Attn`."""
    return re.sub(r"[-.]", "_", name.lower()) if kind is Kind.PACKAGE else name


def claims_about(known: Knowledge, kind: Kind, name: str) -> list[Claim]:
    """Return the claims of one kind that name it, those with its exact name first."""
    by_subject, name = known.index.of_kind(kind), _spelled(name, kind)
    return [claim for subject in (name, *_globs_for(name, kind)) for claim in by_subject.get(subject, ())]


@functools.cache
def _globs_for(name: str, kind: Kind) -> list[str]:
    return [glob for of, glob in _subjects() if of is kind and glob != name and fnmatch.fnmatchcase(name, glob)]


def ruling_on(known: Knowledge, kind: Kind, name: str, argument: str = "") -> Ruling | None:
    """Return the ruling on one use, if any claim of this kind speaks of it."""
    claims = claims_about(known, kind, name)
    return next((_ruling(claim) for claim in claims if fnmatch.fnmatchcase(argument, claim.argument or "*")), None)


def ruling_on_package(known: Knowledge, name: str, builds: Collection[str]) -> Ruling | None:
    """Return the ruling on a package, for a user who has these builds. A claim about one has it as its argument."""
    claims = claims_about(known, Kind.PACKAGE, name)
    declared = (claim for claim in claims if claim.argument and claim.argument in builds)
    if claim := next(declared, None):
        return _ruling(claim)
    ruling = ruling_on(known, Kind.PACKAGE, name)
    if ruling and ruling.status is not Status.SUPPORTED and _spelled(name, Kind.PACKAGE) in builds:
        return _ruling(replace(ruling.used[0], status=Status.SUPPORTED, says="you have a build for the target", fix=""))
    return ruling


def are_declared(fix: str, builds: Collection[str]) -> bool:
    """Return whether the user has the builds that a fix tells them to install."""
    named = [_spelled(name, Kind.PACKAGE) for name in _HAVE.findall(fix)]
    return bool(named) and all(name in builds for name in named)


def _ruling(claim: Claim) -> Ruling:
    rule = (
        "nothing translates it for this device"
        if claim.kind is Kind.LEFTOVER
        else f"a source describes this {claim.kind.value}"
    )
    status = claim.status or Status.UNKNOWN
    return Ruling(status, rule, claim.words, (claim,), doubted=status is Status.UNKNOWN)


def rulings_on(known: Knowledge, name: str) -> list[Ruling]:
    """Return the ruling on a name whatever it is given, and then those for single arguments."""
    claims = [claim for kind in USE_KINDS for claim in claims_about(known, kind, name)]
    general = next((_ruling(claim) for claim in claims if not claim.argument), None)
    own = [_ruling(claim) for claim in claims if claim.argument]
    if general or own:
        return [general, *own] if general else own
    return [Ruling(Status.UNKNOWN, "no source covers it", "no source names a problem with it on this target")]


@functools.cache
def _subjects() -> list[tuple[Kind, str]]:
    claims = (claim for source in bundled_sources() for claim in source.claims if claim.kind in USE_KINDS)
    return list(dict.fromkeys((claim.kind, claim.subject) for claim in claims))


def is_known(name: str) -> bool:
    """Return whether any claim is about an API or a package of this name."""
    return any(fnmatch.fnmatchcase(_spelled(name, kind), subject) for kind, subject in _subjects())


def cuda_package(name: str) -> str | None:
    """Return the name of a package that needs CUDA, as claims spell it, or None for any other package."""
    name = _spelled(name, Kind.PACKAGE)
    return name if (Kind.PACKAGE, name) in _subjects() or _globs_for(name, Kind.PACKAGE) else None


def cuda_packages() -> tuple[str, ...]:
    """Return the names under which the packages that need CUDA are imported."""
    return tuple(subject for kind, subject in _subjects() if kind is Kind.PACKAGE and subject.isidentifier())


@functools.cache
def _builds() -> frozenset[str]:
    claims = (claim for source in bundled_sources() for claim in source.claims if claim.kind is Kind.PACKAGE)
    return frozenset(claim.argument for claim in claims if claim.argument)


def build_named(name: str) -> str | None:
    """Return the name of a build for another device, such as triton-ascend, as claims spell it."""
    return spelled if (spelled := _spelled(name, Kind.PACKAGE)) in _builds() else None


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
    claims = (claim for source in bundled_sources() for claim in source.claims if claim.kind is Kind.PACKAGE)
    return tuple({claim.subject: None for claim in claims if claim.runs_on_the_host})
