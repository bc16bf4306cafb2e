"""Does the program use an API that the target lacks, or one of another device that nothing translates?"""

from collections.abc import Iterator

from opcheck.core.job import UNTRANSLATED
from opcheck.core.status import BLOCKING, Status
from opcheck.core.trace import Use
from opcheck.gate.checks import Subject
from opcheck.gate.findings import ChecklistItem, Finding, Remark, finding_on_use
from opcheck.knowledge import uses
from opcheck.knowledge.rulings import Ruling


def check(subject: Subject) -> Iterator[Remark]:
    """Yield a finding for each such use, and a step of the checklist for each that needs only care."""
    trace, resolver = subject.trace, subject.resolver
    for use in (use for use in trace.uses if use.kind == "api" or use.name == "torch_npu"):
        own = uses.ruling_on(resolver, "api", use.name, use.argument)
        if own and own.status is not Status.SUPPORTED:
            yield from _finding(subject, use, own)
        elif use.argument.startswith(UNTRANSLATED):
            yield from _untranslated(subject, use)
        else:
            is_needless = use.library or (use.name == "device.type" and not subject.is_ported)
            if own and not is_needless:
                says, source = own.used[0].fix, own.used[0].url
                yield ChecklistItem(target=resolver.target.name, says=says, places=(use.user,), source=source)
            is_left_over = subject.is_foreign(use) and not subject.is_translated and not use.helped
            if is_left_over and (leftover := uses.ruling_on(resolver, "leftover", use.name)):
                yield from _finding(subject, use, leftover)


def _untranslated(subject: Subject, use: Use) -> Iterator[Finding]:
    """Yield the finding for a use of CUDA that the porting leaves alone. It is as grave as with no porting at all."""
    ruling = uses.ruling_on(subject.resolver, "api", "transfer_to_npu", use.argument)
    leftover = uses.ruling_on(subject.resolver, "leftover", uses.at_top_level(use.name))
    if ruling:
        yield from _finding(subject, use, leftover if leftover and leftover.status not in BLOCKING else ruling)


def _finding(subject: Subject, use: Use, ruling: Ruling) -> Iterator[Finding]:
    """Yield the finding for one use. A guarded use only warns."""
    status, detail = ruling.status, ruling.detail
    if use.library and status not in BLOCKING:
        return
    if status in BLOCKING and use.guarded:
        status, detail = Status.PARTIAL, f"{detail}; the program catches the error, and goes on without it"
    if use.argument.startswith("bad arguments: "):
        detail = f"{detail}: {use.argument.partition(': ')[2]}"
    elif "=" in use.argument:
        detail = f"with {use.argument.removeprefix('unknown ')}: {detail}"
    yield finding_on_use(use, subject.trace, subject.resolver.target, ruling, kind="api", status=status, detail=detail)
