"""What changed between two reports."""

from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct

from opcheck.core.errors import OpcheckError
from opcheck.core.report import NOT_COVERED, Report, Target
from opcheck.core.status import Status
from opcheck.knowledge.resolver import Resolver
from opcheck.knowledge.selection import Selection, line_up
from opcheck.knowledge.targets import resolver_for

Kind = Literal["lost", "gained", "changed", "no longer covered", "newly covered"]
KINDS: tuple[Kind, ...] = ("lost", "gained", "changed", "no longer covered", "newly covered")


class Change(Struct, frozen=True):
    kind: Kind
    op: str
    dtype: str
    phase: str
    old: Status
    new: Status
    detail: str


class Pair(Struct, frozen=True):
    old: Target
    new: Target
    changes: tuple[Change, ...]
    compared: int  # verdicts that both sides know

    @property
    def environment(self) -> dict[str, tuple[object, object]]:
        old, new = self.old.environment, self.new.environment
        return {key: (old.get(key), new.get(key)) for key in old | new if old.get(key) != new.get(key)}

    def of_kind(self, kind: Kind) -> list[Change]:
        return [change for change in self.changes if change.kind == kind]


class Diff(Struct, frozen=True):
    pairs: tuple[Pair, ...]
    only_old: tuple[Target, ...]
    only_new: tuple[Target, ...]

    def count(self, kind: Kind) -> int:
        return sum(len(pair.of_kind(kind)) for pair in self.pairs)


def diff(old: Report, new: Report, selection: Selection) -> Diff:
    paired = _pairs(old.targets, new.targets)
    if not paired:
        sides = [", ".join(target.name for target in report.targets) for report in (old, new)]
        raise OpcheckError(f"cannot pair [{sides[0]}] with [{sides[1]}]; choose with --old-target and --new-target")
    return Diff(
        tuple(_compare(*line_up([*map(_resolver, pair)], selection).targets) for pair in paired),
        tuple(target for target in old.targets if all(target is not first for first, _ in paired)),
        tuple(target for target in new.targets if all(target is not second for _, second in paired)),
    )


def _resolver(target: Target) -> Resolver:
    """Return a resolver that keeps a measured report to its own cells, so that a cell which it has lost shows."""
    return resolver_for(target) if target.basis else Resolver(target)


def _pairs(old: Sequence[Target], new: Sequence[Target]) -> list[tuple[Target, Target]]:
    if len(old) == len(new) == 1:
        return [(old[0], new[0])]
    pairs = []
    for device in dict.fromkeys(target.device for target in old):
        before, after = ([target for target in side if target.device == device] for side in (old, new))
        by_name = [(first, second) for first in before for second in after if first.name == second.name]
        if min(len(before), len(after)) == 1 and not by_name:
            pairs += [(first, second) for first in before for second in after]
        elif after and not by_name:
            raise OpcheckError(f"both sides have several {device} targets; choose with --old-target and --new-target")
        pairs += by_name
    return pairs


def _compare(old: Target, new: Target) -> Pair:
    verdicts = list(_verdicts(old, new))
    return Pair(
        old,
        new,
        tuple(Change(_kind(v[3], v[4]), *v) for v in verdicts if v[3] != v[4]),
        sum(Status.UNKNOWN not in v[3:5] for v in verdicts),
    )


def _verdicts(old: Target, new: Target) -> Iterator[tuple[str, str, str, Status, Status, str]]:
    for op, row in old.ops.items():
        for dtype, before in row.items():
            after = new.stored(op, dtype)
            yield op, dtype, "forward", before.status, after.status, after.detail
            # A gradient that comes or goes with its forward pass is the same change, not a second one.
            if (before.backward and after.backward) or (before.status == after.status):
                first, second = before.backward or NOT_COVERED, after.backward or NOT_COVERED
                yield op, dtype, "backward", first.status, second.status, second.detail


def _kind(old: Status, new: Status) -> Kind:
    if Status.UNKNOWN in (old, new):
        return "newly covered" if old is Status.UNKNOWN else "no longer covered"
    return "lost" if old is Status.SUPPORTED else "gained" if new is Status.SUPPORTED else "changed"
