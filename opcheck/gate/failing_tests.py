"""Under pytest, the tests that a target would fail."""

from collections.abc import Sequence
from typing import NamedTuple

from opcheck.core.trace import Trace
from opcheck.gate.findings import Finding


class FailingTests(NamedTuple):
    ran: int = 0
    would_fail: tuple[str, ...] = ()  # a test with parameters is listed if any of its cases would
    may_fail: tuple[str, ...] = ()  # they reach a line on which only some calls block
    blocks_outside: bool = False  # something blocks that no test reached, as at an import


def failing_tests(trace: Trace, findings: Sequence[Finding]) -> FailingTests:
    """Return the tests that failed in the run, or that reached a blocking finding."""
    sure = set(trace.failed_tests)
    unsure: set[str] = set()
    blocks_outside = False
    for finding in findings:
        if not finding.blocking or not trace.tests:
            continue
        if not finding.tests:
            blocks_outside = True
        elif finding.is_in_each_call or len(finding.tests) == 1:
            sure.update(finding.tests)
        else:
            unsure.update(finding.tests)
    return FailingTests(len(trace.tests), tuple(sorted(sure)), tuple(sorted(unsure - sure)), blocks_outside)
