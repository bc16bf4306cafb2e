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
    blocking = [finding for finding in findings if finding.blocking] if trace.tests else []
    sure = {test for f in blocking if f.is_in_each_call or len(f.tests) == 1 for test in f.tests} | {
        *trace.failed_tests
    }
    unsure = {test for finding in blocking for test in finding.tests} - sure
    return FailingTests(len(trace.tests), (*sorted(sure),), (*sorted(unsure),), not all(f.tests for f in blocking))
