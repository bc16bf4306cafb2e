"""What a project's requirements mean for an NPU: the packages that need CUDA, the builds it has, and its pins."""

import re
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from msgspec.structs import replace

from opcheck.core.circumstances import Given
from opcheck.core.trace import Line, Pin, Use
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
    project_path: str  # its path from the top of the project
    required: Sequence[Required]


class Needs(NamedTuple):
    uses: list[Use]
    builds: set[str]
    pins: list[Pin]


def needs_of(listings: Sequence[RequirementsFile]) -> Needs:
    """Return what all the files need. Where a project has a list for an NPU, those for other devices do not count."""
    needs = Needs([], set(), [])
    environments = _environments(listings)
    installed_from = [listing.project_path for listing in listings if not environments[listing.project_path]]
    has_npu_list = any(map(_FOR_AN_NPU.search, installed_from))
    for listing in listings:
        if has_npu_list and _is_replaced_on_an_npu(listing.project_path):
            continue
        for requirement in listing.required:
            if not requirement.marker or holds_on_linux(requirement.marker):
                _add_need(needs, requirement, listing, environments[listing.project_path])
    return needs


def _is_replaced_on_an_npu(path: str) -> bool:
    if _FOR_AN_NPU.search(path):
        return False
    is_main_list = bool(_MAIN_LIST.fullmatch(path)) and "/" not in path
    return is_main_list or bool(_FOR_ANOTHER_DEVICE.search(path))


def _add_need(needs: Needs, requirement: Required, listing: RequirementsFile, environment: str) -> None:
    name = requirement.name
    place = replace(listing.file, line=requirement.line)
    is_optional = _is_optional(requirement, listing.project_path)
    area = area_of(listing.project_path)
    if is_optional and area == "core":
        area = "optional"
    if build := build_named(name):
        needs.builds.add(build)
    elif package := cuda_package(name):
        use = Use(kind="package", name=package, given=Given.REQUIREMENT, user=place, guarded=is_optional, area=area)
        needs.uses.append(use)
    says_nothing = name in ("python", "torch") and not requirement.versions
    if name in pinned_names() and not is_optional and not says_nothing:
        pin = Pin(name=name, versions=requirement.versions, marker=requirement.marker, user=place)
        needs.pins.append(replace(pin, environment=environment, area=area))


def _is_optional(requirement: Required, path: str) -> bool:
    if requirement.extra:
        return not _FOR_AN_NPU.search(requirement.extra)
    return bool(_OPTIONAL.search(PurePosixPath(path).stem))


def _environments(listings: Sequence[RequirementsFile]) -> Mapping[str, str]:
    """Return "" for each file that the project is installed from. Any other is an environment of its own."""
    paths = [listing.project_path for listing in listings]
    lists = [path for path in paths if _is_a_list_at_the_top(path)]
    installed_from = {*PACKAGING_FILES, *_main_lists(lists)}
    environments = {listing.project_path: listing.file.file for listing in listings}
    return environments | dict.fromkeys(installed_from, "")


def _is_a_list_at_the_top(path: str) -> bool:
    if path in PACKAGING_FILES or path.endswith(".ipynb"):
        return False
    folder = path.rpartition("/")[0]
    return folder.lower() in ("", "requirement", "requirements")


def _main_lists(lists: list[str]) -> list[str]:
    """Return the first list for an NPU, or else those with a usual name, or else the only one."""
    for_an_npu = list(filter(_FOR_AN_NPU.search, lists))
    if for_an_npu:
        return for_an_npu[:1]
    if len(lists) == 1:
        return lists
    return list(filter(_MAIN_LIST.fullmatch, lists))
