"""Checks a traced call against the limits on its arguments."""

from typing import NamedTuple

from opcheck.core.cases import Case
from opcheck.core.trace import Call
from opcheck.devices import CHIPS
from opcheck.knowledge.calls import question_for
from opcheck.knowledge.claims import EVERY_OPERATOR, CellClaim, Kind
from opcheck.knowledge.conditions import are_met
from opcheck.knowledge.resolver import Resolver
from opcheck.knowledge.targets import find_bundled, resolver_for


class Limits(NamedTuple):
    broken: list[CellClaim]
    unchecked: list[CellClaim]  # they have no conditions, or the trace does not show enough of the arguments


def limits_on(resolver: Resolver, call: Call) -> Limits:
    """Return the limits that a call breaks, and those that cannot be checked against it."""
    found = Limits([], [])
    for limit in resolver.limits(question_for(resolver, call)):
        is_general = limit.subject == EVERY_OPERATOR
        if limit.kind is Kind.SLOW_KERNEL or (is_general and (call.view or call.layout)):
            continue  # the first is judged by the kernels that really ran, and a view is free
        results = [are_met(limit.when, case) for case in _cases_of(call, is_general)] if limit.when else []
        if limit.status and True in results:
            found.broken.append(limit)
        elif not results or None in results or (call.sampled and not is_general):
            found.unchecked.append(limit)
    return found


def is_broken_by_each(limit: CellClaim, call: Call) -> bool:
    """Return whether all the calls on a line break a limit, as far as the trace shows."""
    return limit.subject == EVERY_OPERATOR or all(are_met(limit.when, case) for case in (*call.cases, *call.forms))


def telling_forms(call: Call, plenty: int) -> tuple[Case, ...]:
    """Return this many of a call's forms, and each later one that a bundled limit judges unlike all before it."""
    if len(call.forms) <= plenty:
        return call.forms
    resolvers = (resolver_for(target) for name in CHIPS if (target := find_bundled(name)))
    limits = {
        limit.when for resolver in resolvers for limit in resolver.limits(question_for(resolver, call)) if limit.when
    }
    firsts: dict[tuple[bool | None, ...], int] = {}
    for position, form in enumerate(call.forms):
        firsts.setdefault(tuple(are_met(conditions, form) for conditions in limits), position)
    return *call.forms[:plenty], *(call.forms[position] for position in firsts.values() if position >= plenty)


def _cases_of(call: Call, with_results: bool) -> list[Case]:
    """Return the call's arguments. A limit on every kernel also holds for the results, whose rank a trace keeps."""
    return [
        *call.cases,
        *call.forms,
        *([Case(call.op, [{"tensor": [1] * min(call.rank, 64)}])] if with_results else []),
    ]
