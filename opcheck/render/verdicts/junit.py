"""The gate's verdict as JUnit XML: a test case for each finding, and one for each target's whole run."""

from xml.etree import ElementTree

from junitparser import Error, Failure, JUnitXml, Skipped, TestCase, TestSuite

from opcheck.core.text import printable
from opcheck.gate.findings import Finding
from opcheck.gate.verdict import Verdict
from opcheck.render import verdict_words as wording
from opcheck.render.formats import View


def render(verdict: Verdict, view: View) -> str:
    """Return a test suite for each target."""
    report = JUnitXml("opcheck")
    for target in verdict.targets:
        suite = TestSuite(printable(f"{target.name} ({target.how_known})"))
        whole = TestCase("the program's calls were checked", printable(target.name))
        whole.result = [Error(printable(error)) for error in verdict.errors]
        whole.system_out = "\n".join(map(printable, [*wording.remarks(verdict), wording.last_line(verdict)]))
        suite.add_testcases([whole, *(_case(f) for f in verdict.findings if f.target == target.name)])
        report.add_testsuite(suite)
    report.update_statistics()
    root = ElementTree.fromstring(report.tostring())
    root.attrib.pop("skipped", None)  # the schema allows it only on a suite
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _case(finding: Finding) -> TestCase:
    name = f"{wording.call_name(finding)}, {finding.phase}, at {wording.place(finding)}"
    case = TestCase(printable(name), printable(finding.target))
    # What does not block did not pass either, so it is skipped.
    case.result = [
        (Failure if finding.blocking else Skipped)(printable(wording.sentence(finding)), str(finding.status))
    ]
    return case
