"""The gate's verdict as one page to send to a colleague: the targets side by side, and then the findings by file."""

from typing import NamedTuple

from opcheck.core.trace import Line
from opcheck.gate.findings import Finding
from opcheck.gate.verdict import Verdict
from opcheck.render import verdict_words as wording
from opcheck.render.formats import View
from opcheck.render.pages import page


class _Entry(NamedTuple):
    """One call or use on one line, with what each target finds there."""

    place: Line
    name: str
    findings: list[Finding]

    def by_advice(self) -> list[list[Finding]]:
        """Return the findings in groups that have the same words, so that a shared reason is given once."""
        groups: dict[object, list[Finding]] = {}
        for f in self.findings:
            groups.setdefault((f.detail, f.fix, f.works_in, f.source, f.arose, f.library, f.waived), []).append(f)
        return list(groups.values())


def render(verdict: Verdict, view: View) -> str:
    """Return the page. Unknown calls are always on it, folded away."""
    return page(
        "verdict/page.html",
        verdict=verdict,
        wording=wording,
        files=_by_file(verdict.findings, with_alarm=True),
        unknown=_by_file(verdict.findings, with_alarm=False),
    )


def _by_file(findings: tuple[Finding, ...], with_alarm: bool) -> dict[str, list[_Entry]]:
    """Return the entries of each file in the order of their lines. Files in which something blocks come first."""
    grouped: dict[tuple[Line, str, str, str], list[Finding]] = {}
    for finding in findings:
        grouped.setdefault((finding.place, wording.call_name(finding), finding.kind, finding.phase), []).append(finding)
    files: dict[str, list[_Entry]] = {}
    for (place, name, _, _), alike in sorted(grouped.items(), key=lambda item: item[0]):
        if any(finding.level != "note" for finding in alike) == with_alarm:
            files.setdefault(place.file, []).append(_Entry(place, name, alike))
    blocked = {finding.file for finding in findings if finding.blocking}
    return dict(sorted(files.items(), key=lambda item: item[0] not in blocked))
