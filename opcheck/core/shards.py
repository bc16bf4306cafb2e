"""Splitting a grid between hosts, and joining what they report."""

import re
import zlib
from collections.abc import Sequence

from msgspec.structs import replace

from opcheck.core.errors import OpcheckError
from opcheck.core.report import Cells, Shard, Target


def parse_shard(text: str) -> Shard:
    """Return the shard that a text such as `2/4` names."""
    found = re.fullmatch(r"([0-9]{1,4})/([0-9]{1,4})", text.strip())
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise OpcheckError(f"bad shard {text!r}: write I/N with I from 1 to N, such as 2/4")
    return Shard(int(found[1]), int(found[2]))


def in_shard(op: str, shard: Shard) -> bool:
    """Return whether an operator is in a shard. Only its name decides, so hosts need agree on nothing else."""
    return zlib.crc32(op.encode()) % shard.count == shard.index - 1


def join_shards(targets: Sequence[Target]) -> list[Target]:
    """Return the targets, with each set of shards joined into one."""
    groups: dict[object, list[Target]] = {}
    for position, target in enumerate(targets):
        groups.setdefault(target.name if target.shard else position, []).append(target)
    return [_join(group) if isinstance(key, str) else group[0] for key, group in groups.items()]


def _join(parts: list[Target]) -> Target:
    first = parts[0]
    shards = [part.shard for part in parts if part.shard]
    cells: Cells = {}
    for part, shard in zip(parts, shards, strict=True):
        conflict = (
            f"shards {shards[0].index}/{shards[0].count} and {shard.index}/{shard.count} of {first.name} conflict"
        )
        if shard.count != shards[0].count:
            raise OpcheckError(f"{conflict}: they split the grid in different numbers")
        if (part.how_known, part.environment) != (first.how_known, first.environment):
            keys = sorted(first.environment.keys() | part.environment.keys())
            changes = [key for key in keys if first.environment.get(key) != part.environment.get(key)]
            raise OpcheckError(f"{conflict}: their environments differ in {', '.join(changes) or 'evidence'}")
        if shard.grid != shards[0].grid:
            raise OpcheckError(f"{conflict}: they come from different grids or options")
        for op, row in part.ops.items():
            if cells.setdefault(op, row) != row:
                raise OpcheckError(f"{conflict}: they disagree on {op}")
    every = set(range(1, shards[0].count + 1))
    lacking = (set(part.missing_shards) or every - {shard.index} for part, shard in zip(parts, shards, strict=True))
    missing = tuple(sorted(every.intersection(*lacking)))
    sources = {op: link for part in parts for op, link in part.sources.items()}
    return replace(first, ops=cells, sources=sources, shard=shards[0] if missing else None, missing_shards=missing)
