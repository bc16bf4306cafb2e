"""The wording that every format of the gate's verdict shares, and its JSON."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from opcheck.core.files import to_json
from opcheck.core.status import Status
from opcheck.core.text import plural
from opcheck.gate.findings import FORMAT, Finding, Verdict
from opcheck.render.words import identity


class Cause(NamedTuple):
    """Findings that one change would cure: those of one stray dtype, or else of one cell."""

    findings: list[Finding]

    @property
    def title(self) -> str:
        first = self.findings[0]
        ops = list(dict.fromkeys(finding.op for finding in self.findings))
        subject = call_name(first) if len(ops) == 1 else f"{first.offending} in {plural(len(ops), 'operator')}"
        return f"{subject}: {first.status} on {first.target} ({first.evidence}, {first.origin})"

    def by_operator(self) -> dict[str, list[Finding]]:
        groups: dict[str, list[Finding]] = {}
        for finding in self.findings:
            groups.setdefault(call_name(finding), []).append(finding)
        return groups


def causes(findings: Iterable[Finding]) -> list[Cause]:
    groups: dict[object, list[Finding]] = {}
    for f in findings:
        cause = f.arose if f.arose and level(f) != "note" else (f.op, f.dtype)
        groups.setdefault((f.target, f.evidence, f.status, level(f), f.offending, cause), []).append(f)
    return [Cause(group) for group in groups.values()]


def shown(verdict: Verdict, list_unknown: bool) -> list[Finding]:
    return [f for f in verdict.findings if list_unknown or level(f) != "note"]


def level(finding: Finding) -> str:
    if finding.blocking or finding.waived is not None:
        return "error" if finding.blocking else "waived"
    return "note" if finding.status is Status.UNKNOWN and not finding.doubted else "warning"


def call_name(finding: Finding) -> str:
    return f"{finding.op} in {finding.dtype}" + (
        f" with {finding.offending}" if finding.offending != finding.dtype else ""
    )


def place(finding: Finding) -> str:
    return f"{finding.file}:{finding.line}" if finding.line else finding.file


def advice(finding: Finding) -> list[str]:
    """Why, and what to do."""
    lines = [finding.detail]
    lines += [f"works in {', '.join(finding.works_in)}"] if finding.works_in else []
    lines += [f"fix: {finding.fix}"] if finding.fix else []
    return [line for line in lines if line]


def origin(finding: Finding) -> str:
    if not finding.arose:
        return ""
    through = f", through {finding.arose.through}" if finding.arose.through else ""
    return f"{finding.offending} first arose at {finding.arose}{through}"


def sentence(finding: Finding) -> str:
    """A whole finding on one line, for formats that place it themselves."""
    parts = [
        f"{Cause([finding]).title}, {finding.phase}, {plural(finding.count, 'call')}",
        *advice(finding),
        origin(finding),
        f"called through {finding.library}" if finding.library else "",
        f"waived: {finding.waived}" if finding.waived is not None else "",
        f"source: {finding.source}" if finding.source else "",
    ]
    return "; ".join(part for part in parts if part)


def notes(verdict: Verdict) -> list[str]:
    return [*verdict.trace.notes, *(f"stale waiver, which no finding needs: {waiver}" for waiver in verdict.stale)]


def last_line(verdict: Verdict) -> str:
    levels = [level(finding) for finding in verdict.findings]
    counts = [f"{levels.count('error'):,} blocking", plural(levels.count("warning"), "warning")]
    counts += [f"{levels.count('waived'):,} waived"] if "waived" in levels else []
    outcome = ("Nothing blocks", "Failed", "Incomplete")[verdict.exit_code]
    return f"{outcome}: {', '.join(counts)}; {plural(verdict.checked, 'call')} checked, {verdict.unknown:,} unknown."


def json(verdict: Verdict) -> str:
    content = {
        "format": FORMAT,
        "checked": verdict.checked,
        "unknown": verdict.unknown,
        "findings": msgspec.to_builtins(verdict.findings),
        "targets": [identity(target) for target in verdict.targets],
        "stale_waivers": msgspec.to_builtins(verdict.stale),
        "notes": verdict.trace.notes,
        "errors": verdict.errors,
    }
    return to_json(content, depth=2)
