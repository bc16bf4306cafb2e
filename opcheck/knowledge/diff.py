"""What changed between two reports."""

from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct

from opcheck.core.errors import OpcheckError
from opcheck.core.names import bundled_catalogue
from opcheck.core.report import NOT_COVERED, Report, Target
from opcheck.core.status import Status
from opcheck.core.trace import Trace
from opcheck.knowledge.calls import answers_for, as_run_on, question_for
from opcheck.knowledge.claims import Kind, Phase, is_of_kind
from opcheck.knowledge.index import TABLE_KINDS
from opcheck.knowledge.resolver import Resolver
from opcheck.knowledge.rule_ids import RuleId
from opcheck.knowledge.rulings import Question, Ruling, severity_of
from opcheck.knowledge.selection import Selection, line_up
from opcheck.knowledge.targets import resolver_for

ChangeKind = Literal["lost", "gained", "changed", "no longer covered", "newly covered"]
KINDS: tuple[ChangeKind, ...] = ("lost", "gained", "changed", "no longer covered", "newly covered")
# These claims say that a cell does not work. The lack of an entry in a list does not.
_AGAINST = (
    Kind.EXCLUDED,
    Kind.FAILED,
    Kind.REFUSED,
    Kind.CHECK,
    Kind.CORRECTION,
    Kind.UNIMPLEMENTED,
)


class Change(Struct, frozen=True):
    kind: ChangeKind
    op: str
    dtype: str
    phase: str
    old: Status
    new: Status
    detail: str
    left_the_documents: bool = False  # a list no longer has it, and nothing shows that it stopped working


class Pair(Struct, frozen=True):
    old: Target
    new: Target
    changes: tuple[Change, ...]
    compared: int  # verdicts that both sides know

    @property
    def environment(self) -> dict[str, tuple[object, object]]:
        """Return the old and the new value of each fact that changed."""
        old = self.old.environment
        new = self.new.environment
        return {key: (old.get(key), new.get(key)) for key in old | new if old.get(key) != new.get(key)}

    def of_kind(self, kind: ChangeKind) -> list[Change]:
        """Return the changes of one kind."""
        return [change for change in self.changes if change.kind == kind]


class Diff(Struct, frozen=True):
    pairs: tuple[Pair, ...]
    only_old: tuple[Target, ...]
    only_new: tuple[Target, ...]

    def count(self, kind: ChangeKind) -> int:
        """Return the number of changes of one kind, in all pairs."""
        return sum(len(pair.of_kind(kind)) for pair in self.pairs)


def diff(old: Report, new: Report, selection: Selection, trace: Trace | None = None) -> Diff:
    """Return what changed. With a trace, only the cells that its program uses are compared."""
    paired = _pairs(old.targets, new.targets)
    if not paired:
        sides = [", ".join(target.name for target in report.targets) for report in (old, new)]
        raise OpcheckError(f"cannot pair [{sides[0]}] with [{sides[1]}]; choose with --old-target and --new-target")
    pairs = [_compare(_resolver(first), _resolver(second), selection, trace) for first, second in paired]
    only_old = [target for target in old.targets if all(target is not first for first, _ in paired)]
    only_new = [target for target in new.targets if all(target is not second for _, second in paired)]
    return Diff(tuple(pairs), tuple(only_old), tuple(only_new))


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


def _compare(old: Resolver, new: Resolver, selection: Selection, trace: Trace | None) -> Pair:
    if trace:
        sides = [_as_traced(resolver, trace, selection) for resolver in (old, new)]
        before, after = (resolver.holding({}) for resolver in (old, new))
        verdicts = [
            (*cell, ruling.status, now.status, now.detail)
            for cell, ruling in sides[0].items()
            if (now := sides[1].get(cell))
        ]
    else:
        sides = [{}, {}]
        before, after = line_up([old, new], selection).targets
        verdicts = list(_verdicts(before, after))
    changes = []
    for op, dtype, phase, was, now_status, detail in (verdict for verdict in verdicts if verdict[3] != verdict[4]):
        cell = Question(op, dtype, phase)
        rulings = [side.get(cell) or resolver.ruling(cell) for side, resolver in zip(sides, (old, new), strict=True)]
        has_left = was is Status.SUPPORTED and _only_left_the_documents(old, new, *rulings)
        kind = "no longer covered" if has_left else _kind(was, now_status)
        changes.append(Change(kind, op, dtype, phase, was, now_status, detail, has_left))
    return Pair(before, after, tuple(changes), sum(Status.UNKNOWN not in verdict[3:5] for verdict in verdicts))


def _as_traced(resolver: Resolver, trace: Trace, selection: Selection) -> dict[Question, Ruling]:
    """Return the gate's answer for each cell that a program uses."""
    ops = bundled_catalogue().with_rows(resolver.rows()).select(selection.ops)
    rulings: dict[Question, Ruling] = {}
    for call in as_run_on(resolver, trace.calls):
        cell = question_for(resolver, call)
        ruling = answers_for(resolver, call)[0].ruling
        if (not ops or cell.op in ops) and (not selection.dtypes or cell.dtype in selection.dtypes):
            rulings[cell] = max(ruling, rulings.get(cell, ruling), key=severity_of)
    return dict(sorted(rulings.items()))


def _only_left_the_documents(old: Resolver, new: Resolver, was: Ruling, now: Ruling) -> bool:
    """Return whether a list no longer has a cell, while nothing new shows that it stopped working."""
    if "measured" in (old.evidence(was), new.evidence(now)) or now.status is Status.FALLBACK:
        return False
    if now.stored:
        return now.stored.rule == RuleId.UNLISTED.key or now.status is Status.UNKNOWN
    was_listed = any(is_of_kind(claim, *TABLE_KINDS, Kind.STORED) for claim in was.used)
    return was_listed and not any(is_of_kind(claim, *_AGAINST) for claim in now.used)


def _verdicts(old: Target, new: Target) -> Iterator[tuple[str, str, Phase, Status, Status, str]]:
    for op, row in old.ops.items():
        for dtype, before in row.items():
            after = new.stored(op, dtype)
            yield op, dtype, "forward", before.status, after.status, after.detail
            # A gradient that comes or goes with its forward pass is the same change, not a second one.
            if (before.backward and after.backward) or (before.status == after.status):
                first = before.backward or NOT_COVERED
                second = after.backward or NOT_COVERED
                yield op, dtype, "backward", first.status, second.status, second.detail


def _kind(old: Status, new: Status) -> ChangeKind:
    if Status.UNKNOWN in (old, new):
        if old is Status.UNKNOWN:
            return "newly covered"
        return "no longer covered"
    if old is Status.SUPPORTED:
        return "lost"
    if new is Status.SUPPORTED:
        return "gained"
    return "changed"
