"""Has as much of the program run as the user asks for?"""

from collections.abc import Iterator

from opcheck.core.status import Status
from opcheck.gate.checks import Subject
from opcheck.gate.coverage.summary import summary_of
from opcheck.gate.findings import Remark, finding_at


def check(subject: Subject) -> Iterator[Remark]:
    """Yield a finding, at the most important function that did not run, if the share is below `--fail-under`."""
    if subject.fail_under is None or subject.trace.coverage is None:
        return
    summary = summary_of(subject.trace.coverage)
    if summary.percent < subject.fail_under:
        ran = f"{summary.ran:,} of {summary.functions:,}"
        yield finding_at(
            summary.not_run[0].user,
            subject.resolver.target,
            kind="coverage",
            op="coverage",
            status=Status.UNKNOWN,
            evidence=subject.resolver.target.evidence,  # "measured" would read as a run on the target
            detail=f"only {ran} functions that use torch ran, which is less than {subject.fail_under:g}%",
            fix="Save a trace of each mode of the program, such as training and evaluation, and gate them together.",
            rule="the functions that the run started were counted",
            doubted=True,
        )
