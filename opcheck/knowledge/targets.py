"""Bundled targets by name, reports by path, and the resolver for each."""

import functools
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec.structs import replace

from opcheck.core.chips import CHIPS, bundled_name, reported_family
from opcheck.core.dtypes import DTYPES
from opcheck.core.errors import OpcheckError, parse_each, unknown_name
from opcheck.core.report import NOT_COVERED, Report, Target, read_report, with_distinct_names
from opcheck.core.shards import join_shards
from opcheck.core.text import version_key
from opcheck.knowledge.index import ClaimIndex
from opcheck.knowledge.measured import measured_files, measured_target
from opcheck.knowledge.resolver import Resolver
from opcheck.knowledge.sources import Source, bundled_sources

_OLDEST_DOCUMENTED_CUDA = 80  # the documented cuda target assumes sm_80 or later


def bundled_names() -> list[str]:
    return sorted({*CHIPS, *(name for name, _ in measured_files())})


def documented_releases(chip: str) -> list[str]:
    """Return the releases that the bundled sources cover for a chip, the newest first."""
    headers = (source.header for source in bundled_sources() if chip in source.header.chips)
    return sorted({release for header in headers for release in header.releases}, key=version_key, reverse=True)


def documented_target(chip: str, release: str, sources: Sequence[Source]) -> Target:
    """Return a documented target, with no cells stored."""
    product, device, package, _ = CHIPS[chip]
    headers = [source.header for source in sources if not source.header.chips or chip in source.header.chips]
    headers += [source.header for source in sources if CHIPS[chip].shares_kernels_with in source.header.chips]
    cann = {"cann": header.cann[release] for header in headers if release in header.cann}
    return Target(
        name=chip,
        device=device,
        evidence="documented",
        origin="bundled",
        environment={"chip": product, package: release, **cann},
        basis=f"{chip}@{release}",
        credits=tuple(dict.fromkeys(header.credit for header in headers if header.credit)),
        ops={},
    )


def find_bundled(spelling: str) -> Target | None:
    """Return the bundled target for any spelling of its name: the measured one if there is one, else the newest.

    It stores no cells. Ask its resolver, or have `with_every_cell` store them.
    """
    typed, _, wanted = spelling.strip().lower().partition("@")
    name = bundled_name(typed)
    measured = [release for _, release in measured_files(name)] if name in bundled_names() else []
    releases = list(dict.fromkeys([*measured, *(documented_releases(name) if name in CHIPS else ())]))
    if not releases:
        return None
    release = next((release for release in releases if f"{release}.".startswith(f"{wanted}.") or not wanted), None)
    if not release:
        raise OpcheckError(f"{name} has no bundled release {wanted!r}; it has {', '.join(releases)}")
    target = measured_target(name, release) or documented_target(name, release, bundled_sources())
    basis = f"{name}@{release}"
    return replace(target, name=basis if wanted else name, origin="bundled", basis=basis, ops={})


def load_targets(sources: Iterable[str | Path]) -> Report:
    """Return reports and bundled targets side by side, with shards joined. An error names every unknown name."""
    targets = [target for found in parse_each(_load, dict.fromkeys(sources)) for target in found]
    if not targets:
        raise OpcheckError("name at least one report or bundled target")
    return Report(targets=with_distinct_names(join_shards(targets)))


def _load(source: str | Path) -> Sequence[Target]:
    path = Path(source)
    if isinstance(source, str) and not path.is_file() and (bundled := find_bundled(source)):
        return [bundled]
    if path.exists() or path.suffix == ".json" or len(path.parts) > 1:
        return read_report(path).targets
    raise unknown_name("target or report", str(source), [*bundled_names(), "npu"])


def resolver_for(target: Target) -> Resolver:
    """Return a target's resolver. The sources about its chip answer for the cells that it lacks."""
    name, _, release = target.basis.partition("@")
    behind = measured_target(name, release) if name in bundled_names() and release else None
    chip, release = (name, release) if name else (_measured_chip(target), target.release_number)
    if chip not in CHIPS or CHIPS[chip].device != target.device:
        return Resolver(target, behind=[behind] if behind else [])
    releases = documented_releases(chip)
    # torch_npu's kernel list changes with each release, but what OpInfo declares for a device hardly does.
    same = [
        known for known in releases if version_key(known)[:2] == version_key(release)[:2] or chip in ("cuda", "mps")
    ]
    return Resolver(target, _bundled_index(chip, same[0]) if same else None, [behind] if behind else [])


def _measured_chip(target: Target) -> str:
    """Return the documented chip that a measured target is one of, if its environment tells."""
    family = str(target.environment.get("family", ""))
    if target.evidence != "measured" or target.absent:
        return ""
    if target.device == "cuda":
        is_recent = family.startswith("sm_") and version_key(family) >= [_OLDEST_DOCUMENTED_CUDA]
        return "cuda" if is_recent and "rocm" not in target.environment else ""
    return family or reported_family(str(target.environment.get("chip", ""))) or ""


@functools.cache
def _bundled_index(chip: str, release: str) -> ClaimIndex:
    return ClaimIndex(bundled_sources(), chip, release)


def with_every_cell(resolver: Resolver) -> Target:
    """Return the resolver's target with all its cells stored, gradients included."""
    rows = {op: {dtype: resolver.cell(op, dtype) for dtype in DTYPES} for op in resolver.rows()}
    cells = {op: {dtype: cell for dtype, cell in row.items() if cell != NOT_COVERED} for op, row in rows.items()}
    kernels = resolver.routes.summary() if resolver.target.device == "npu" else None
    return replace(resolver.target, ops={op: row for op, row in cells.items() if row}, kernels=kernels)


def built_from(chip: str, release: str, fresh: Sequence[Source]) -> Target:
    """Return a whole target from these sources, which take the place of the bundled ones of the same names."""
    sources = list({source.header.name: source for source in (*bundled_sources(), *fresh)}.values())
    target = replace(documented_target(chip, release, sources), basis="")
    return with_every_cell(Resolver(target, ClaimIndex(sources, chip, release)))
