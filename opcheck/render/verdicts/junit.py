"""The gate's verdict as JUnit XML: a test case for each finding, and one for each target's whole run."""

from xml.etree import ElementTree

from junitparser import Error, Failure, JUnitXml, Skipped, TestCase, TestSuite

from opcheck.core.text import printable
from opcheck.gate.causes import Cause
from opcheck.gate.findings import Finding
from opcheck.gate.verdict import Verdict
from opcheck.render import cause_words
from opcheck.render import verdict_words as wording
from opcheck.render.formats import View


def render(verdict: Verdict, view: View) -> str:
    """Return a test suite for each target."""
    report = JUnitXml("opcheck")
    for target in verdict.targets:
        suite = TestSuite(printable(f"{target.name} ({target.how_known})"))
        whole = TestCase("the program's calls were checked", printable(target.name))
        whole.result = [Error(printable(error)) for error in verdict.errors]
        narrowed = verdict.narrowed_to(target.name)
        causes = (f"{cause.level}: {cause_words.cause_sentence(cause)}" for cause in narrowed.causes)
        lines = [*causes, *wording.remarks(narrowed), wording.checked_calls(narrowed), wording.outcome(narrowed)]
        whole.system_out = "\n".join(map(printable, lines))
        suite.add_testcases(
            [whole, *(_case(*pair) for pair in cause_words.in_order_of_causes(narrowed.causes, narrowed.findings))]
        )
        report.add_testsuite(suite)
    report.update_statistics()
    root = ElementTree.fromstring(report.tostring())
    root.attrib.pop("skipped", None)  # the schema allows it only on a suite
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _case(finding: Finding, cause: Cause | None) -> TestCase:
    case = TestCase(printable(f"{finding.name}, {finding.phase}, at {finding.place}"), printable(finding.target))
    lead = cause_words.lead_of(cause)
    # What does not block did not pass either, so it is skipped.
    result = Failure if finding.blocking else Skipped
    case.result = [result(printable(lead + cause_words.sentence(finding)), str(finding.status))]
    return case
