"""What a project's requirements mean for an NPU: the packages that need CUDA, the builds it has, and its pins."""

import re
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from msgspec.structs import replace

from opcheck.core.circumstances import Given
from opcheck.core.trace import Area, Line, Pin, Use
from opcheck.gate.areas import area_of
from opcheck.knowledge.pins import holds_on_linux, pinned_names
from opcheck.knowledge.uses import build_named, cuda_package
from opcheck.source.requirement_files import PACKAGING_FILES, Required

_OPTIONAL = re.compile(r"optional|extra|dev|test|doc|lint", re.IGNORECASE)
_FOR_AN_NPU = re.compile(r"(?<![a-z])(npu|ascend|cann)(?![a-z])", re.IGNORECASE)
_FOR_ANOTHER_DEVICE = re.compile(
    r"(?<![a-z])(cuda|cu\d+|gpu|nvidia|rocm|amd|xpu|tpu|hpu|mps|mac\w*|cpu)(?![a-z])", re.I
)
_MAIN_LIST = re.compile(
    r"requirements?\.(txt|in)|requirements?/(base|common|runtime|main|core|requirements)\.(txt|in)", re.I
)


class RequirementsFile(NamedTuple):
    """One file's requirements."""

    file: Line
    inside: str  # its path from the top of the project
    required: Sequence[Required]


class Needs(NamedTuple):
    uses: list[Use]
    builds: set[str]
    pins: list[Pin]


def needs_of(listings: Sequence[RequirementsFile]) -> Needs:
    """Return what all the files need. Where a project has a list for an NPU, those for other devices do not count."""
    needs, names = Needs([], set(), []), pinned_names()
    environments = _environments(listings)
    has_its_own = any(_FOR_AN_NPU.search(one.inside) for one in listings if not environments[one.inside])
    for file, inside, required in listings:
        is_replaced = _MAIN_LIST.fullmatch(inside) and "/" not in inside
        if has_its_own and not _FOR_AN_NPU.search(inside) and (_FOR_ANOTHER_DEVICE.search(inside) or is_replaced):
            continue
        for one in (one for one in required if not one.marker or holds_on_linux(one.marker)):
            is_optional = bool(_OPTIONAL.search(PurePosixPath(inside).stem) or one.extra)
            is_optional = is_optional and not _FOR_AN_NPU.search(one.extra)
            area: Area = "optional" if is_optional and area_of(inside) == "core" else area_of(inside)
            place = replace(file, line=one.line)
            if build := build_named(one.name):
                needs.builds.add(build)
            elif package := cuda_package(one.name):
                use = Use(
                    kind="package", name=package, given=Given.REQUIREMENT, user=place, guarded=is_optional, area=area
                )
                needs.uses.append(use)
            if one.name in names and not is_optional and (one.versions or one.name not in ("python", "torch")):
                about = {"name": one.name, "versions": one.versions, "marker": one.marker}
                needs.pins.append(Pin(**about, user=place, environment=environments[inside], area=area))
    return needs


def _environments(listings: Sequence[RequirementsFile]) -> Mapping[str, str]:
    """Return "" for each file that the project is installed from. Any other is an environment of its own."""
    at_the_top = [
        one.inside
        for one in listings
        if PurePosixPath(one.inside).parent.name.lower().rstrip("s") in ("", "requirement")
    ]
    at_the_top = [name for name in at_the_top if name.count("/") < 2]
    lists = [name for name in at_the_top if name not in PACKAGING_FILES and not name.endswith(".ipynb")]
    for_an_npu = [name for name in lists if _FOR_AN_NPU.search(name)][:1]
    main = for_an_npu or [name for name in lists if _MAIN_LIST.fullmatch(name)] or lists[: len(lists) == 1]
    return {one.inside: "" if one.inside in (*PACKAGING_FILES, *main) else one.file.file for one in listings}
