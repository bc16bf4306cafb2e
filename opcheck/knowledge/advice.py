"""Reads the written advice in `data/advice`."""

from typing import TypeVar

import msgspec

from opcheck.knowledge.sources import DATA, read_yaml

T = TypeVar("T")


def advice_file(name: str, entry: type[T]) -> list[T]:
    """Return the entries of one of those files."""
    return msgspec.convert(read_yaml(DATA / "advice" / f"{name}.yaml"), list[entry])  # type: ignore[valid-type]
