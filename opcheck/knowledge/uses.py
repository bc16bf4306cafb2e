"""What a target says of an API or a package."""

import fnmatch
import functools
import re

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


def device_of(name: str, argument: str = "") -> str:
    """Return the type of device that an API belongs to, or nothing if it serves any."""
    devices = (device for device, names in _DEVICE_OF.items() if names.fullmatch(name) or argument == device)
    return next(devices, "")


def _spelled(name: str, kind: Kind) -> str:
    """Return a name as claims spell it. A package may be typed as pip names it, such as `Flash-Attn`."""
    return re.sub(r"[-.]", "_", name.lower()) if kind is Kind.PACKAGE else name


def claims_about(known: Knowledge, kind: Kind, name: str) -> list[Claim]:
    """Return the claims of one kind that name it, those with its exact name first."""
    by_subject, name = known.index.of_kind(kind), _spelled(name, kind)
    globs = [subject for subject in by_subject if subject != name and fnmatch.fnmatchcase(name, subject)]
    return [claim for subject in (name, *globs) for claim in by_subject.get(subject, ())]


def ruling_on(known: Knowledge, kind: Kind, name: str, argument: str = "") -> Ruling | None:
    """Return the ruling on one use, if any claim of this kind speaks of it."""
    claims = claims_about(known, kind, name)
    return next((_ruling(claim) for claim in claims if fnmatch.fnmatchcase(argument, claim.argument or "*")), None)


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
    subjects = (subject for kind, subject in _subjects() if kind is Kind.PACKAGE)
    return name if any(fnmatch.fnmatchcase(name, subject) for subject in subjects) else None


def cuda_packages() -> tuple[str, ...]:
    """Return the names under which the packages that need CUDA are imported."""
    return tuple(subject for kind, subject in _subjects() if kind is Kind.PACKAGE and subject.isidentifier())
