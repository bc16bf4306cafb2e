"""Does any call break a limit on its operator's shapes or arguments?"""

from collections.abc import Iterator

from opcheck.core.status import Status
from opcheck.gate.checks import Subject
from opcheck.gate.findings import Remark, UncheckedLimit, finding_at
from opcheck.knowledge.claims import REPORT
from opcheck.knowledge.limits import is_broken_by_each, limits_on


def check(subject: Subject) -> Iterator[Remark]:
    """Yield a finding for each call that breaks a limit, and each limit that cannot be checked."""
    target = subject.resolver.target
    release = subject.resolver.index.release
    for call in subject.calls:
        broken, unchecked = limits_on(subject.resolver, call)
        for limit in unchecked:
            yield UncheckedLimit(target=target.name, op=call.op, says=limit.words, source=limit.link(release))
        if limit_at_fault := max(broken, key=lambda limit: (limit.status or Status.UNKNOWN).severity, default=None):
            yield finding_at(
                call.user,
                target,
                kind="limit",
                op=call.op,
                dtype=call.dtype,
                offending=call.dtype,
                status=limit_at_fault.status,
                evidence="measured" if limit_at_fault.source == REPORT else "documented",
                phase=call.phase,
                count=call.count,
                detail=limit_at_fault.words,
                source=limit_at_fault.link(release),
                library=call.library,
                fix=limit_at_fault.fix,
                rule="it breaks a limit",
                doubted=limit_at_fault.status is Status.UNKNOWN,
                test=call.test,
                tests=subject.trace.tests_at(call.tests),
                is_in_each_call=is_broken_by_each(limit_at_fault, call),
            )
