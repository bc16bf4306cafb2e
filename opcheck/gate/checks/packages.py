"""Does the program import a package that needs CUDA, or another build?"""

from collections.abc import Iterator

from opcheck.core.status import BLOCKING, Status
from opcheck.gate.checks import Subject
from opcheck.gate.findings import ChecklistItem, Note, Remark, finding_on_use
from opcheck.knowledge import uses


def check(subject: Subject) -> Iterator[Remark]:
    """Yield a finding for each import of a package that does not work on the target."""
    trace, resolver = subject.trace, subject.resolver
    for use in (use for use in trace.uses if use.kind == "package" and use.name != "torch_npu"):
        ruling = uses.ruling_on_package(resolver, use.name, trace.builds)
        if ruling is None:
            if trace.ran and trace.emulated:
                yield Note(f"{use.name} needs a real card, so what it does at {use.user} was not checked")
            continue
        status, detail, claim = ruling.status, ruling.detail, ruling.used[0]
        if status is Status.SUPPORTED:
            yield Note(f"the kernels of {use.name} were not checked: {detail}")
            if claim.fix:
                yield ChecklistItem(target=resolver.target.name, says=claim.fix, source=claim.url)
            continue
        if use.guarded:
            status = Status.PARTIAL if status in BLOCKING else status
            detail = f"{detail}; the program can do without it, and then takes another path, which may be slow"
        yield finding_on_use(use, trace, resolver.target, ruling, kind="package", status=status, detail=detail)
