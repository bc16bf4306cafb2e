"""The packages that take a framework to Ascend, such as vllm-ascend."""

import functools

from msgspec import Struct

from opcheck.knowledge.advice import advice_file


class AdaptorRelease(Struct, frozen=True, forbid_unknown_fields=True):
    """One release, with what it pins. An empty field pins nothing."""

    version: str = ""
    made_for: str = ""  # the framework's version
    torch_npu: str = ""
    cann: str = ""
    python: str = ""  # a specifier


class Adaptor(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    name: str
    imports: tuple[str, ...]
    requirements: tuple[str, ...] = ()
    chips: tuple[str, ...]
    command: str = ""
    url: str
    releases: tuple[AdaptorRelease, ...]

    @property
    def decides_torch(self) -> bool:
        """Return whether it works only with the releases of torch that it names."""
        return any(release.torch_npu for release in self.releases)


@functools.cache
def all_adaptors() -> list[Adaptor]:
    """Return the bundled adaptors."""
    return advice_file("adaptors", Adaptor)


def framework_names() -> tuple[str, ...]:
    """Return the names under which the frameworks that have an adaptor are imported."""
    return tuple(name for adaptor in all_adaptors() for name in adaptor.imports)
