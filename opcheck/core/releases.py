"""Releases of a vendor's package, which take the number of the torch that they were built for."""

from collections.abc import Iterable

from opcheck.core.text import version_key


def series_of(version: str) -> list[int]:
    """Return `[2, 7]` for `2.7.1.post8` or `2.7.1+cpu`."""
    return version_key(version)[:2]


def release_for(torch: str, releases: Iterable[str]) -> str:
    """Return the release that goes with a version of torch, or else the nearest one.

    A `post` build is never chosen, since `pip install torch-npu==2.7.1` does not give one.
    """
    return nearest_release(torch, [release for release in releases if "post" not in release])


def nearest_release(version: str, releases: Iterable[str]) -> str:
    """Return the newest release that is not newer than a version. If all are newer, return the oldest."""
    ordered = sorted(releases, key=version_key)
    wanted = version_key(version.partition("+")[0])
    same_series = [release for release in ordered if series_of(release) == series_of(version)]
    candidates = same_series or ordered
    not_newer = [release for release in candidates if version_key(release) <= wanted]
    if not_newer:
        return not_newer[-1]
    return candidates[0]
