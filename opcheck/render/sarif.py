"""The gate's verdict as SARIF 2.1.0, for code scanning."""

import json
import re
from typing import Any
from urllib.parse import quote

from opcheck import __version__
from opcheck.core.text import printable
from opcheck.gate.findings import Finding
from opcheck.gate.verdict import Verdict
from opcheck.render import verdict as wording
from opcheck.render.words import MEANINGS


def render(verdict: Verdict, list_unknown: bool = False) -> str:
    findings = wording.shown(verdict, list_unknown)
    rules = [
        {"id": str(status), "shortDescription": {"text": f"An operator is {status} on the target: {MEANINGS[status]}"}}
        for status in dict.fromkeys(finding.status for finding in findings)
    ]
    notices = [
        ("error", verdict.errors),
        ("note", [*wording.remarks(verdict, list_unknown), wording.last_line(verdict)]),
    ]
    invocation = {
        "executionSuccessful": not verdict.errors,
        "toolExecutionNotifications": [
            {"level": level, "message": _message(text)} for level, texts in notices for text in texts
        ],
    }
    run = {
        "tool": {"driver": {"name": "opcheck", "version": __version__, "rules": rules}},
        "invocations": [invocation],
        "results": [_result(finding) for finding in findings],
        "properties": {"checked": verdict.checked, "unknown": verdict.unknown},
    }
    content = {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}
    return json.dumps(content, indent=1) + "\n"


def _result(finding: Finding) -> dict[str, Any]:
    level = finding.level
    result: dict[str, Any] = {
        "ruleId": str(finding.status),
        "level": "note" if level == "waived" else level,
        "message": _message(wording.sentence(finding)),
        "locations": [_location(finding.file, finding.line)],
        "properties": {key: getattr(finding, key) for key in ("op", "dtype", "target", "evidence", "origin", "phase")},
    }
    if finding.arose:
        where = _location(finding.arose.file, finding.arose.line)
        result["relatedLocations"] = [{**where, "message": _message(wording.origin(finding))}]
    if finding.waived is not None:
        result["suppressions"] = [{"kind": "external", "justification": printable(finding.waived)}]
    return result


def _location(file: str, line: int) -> dict[str, Any]:
    uri = quote(file, errors="backslashreplace")
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": max(line, 1)}}}


def _message(text: str) -> dict[str, str]:
    """Even in plain text, SARIF reads [a](b) as a link and {0} as a placeholder."""
    return {"text": re.sub(r"[{}]", r"\g<0>\g<0>", re.sub(r"[\\\[\]]", r"\\\g<0>", printable(text)))}
