"""Does the program import a package that needs CUDA, or another build?"""

from collections.abc import Iterator

from opcheck.core.status import BLOCKING, Status
from opcheck.core.trace import Use
from opcheck.devices import owner_of
from opcheck.gate.checks import Subject
from opcheck.gate.findings import ChecklistItem, Note, Remark, finding_on_use
from opcheck.knowledge import uses


def check(subject: Subject) -> Iterator[Remark]:
    """Yield a finding for each import of a package that does not work on the target."""
    for use in subject.trace.uses:
        if use.kind == "package" and not owner_of(use.name):  # a vendor's package counts as that device's API
            yield from _check_import(subject, use)


def _check_import(subject: Subject, use: Use) -> Iterator[Remark]:
    trace = subject.trace
    target = subject.resolver.target
    ruling = uses.ruling_on_package(subject.resolver, use.name, trace.builds)
    if ruling is None:
        if trace.ran and trace.emulated:
            yield Note(f"{use.name} needs a real card, so what it does at {use.user} was not checked")
        return
    status = ruling.status
    detail = ruling.detail
    if status is Status.SUPPORTED:
        yield Note(f"the kernels of {use.name} were not checked: {detail}")
        claim = ruling.used[0]
        if claim.fix:
            yield ChecklistItem(target=target.name, says=claim.fix, source=claim.url)
        return
    if use.guarded:
        detail += "; the program can do without it, and then takes another path, which may be slow"
        if status in BLOCKING:
            status = Status.PARTIAL
    yield finding_on_use(use, trace, target, ruling, kind="package", status=status, detail=detail)
