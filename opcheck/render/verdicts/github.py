"""The gate's verdict as GitHub workflow commands, which annotate the user's lines."""

from opcheck.core.text import printable
from opcheck.gate.findings import Finding
from opcheck.gate.verdict import Verdict
from opcheck.render import verdict_words as wording
from opcheck.render.formats import View

MAX_A_LEVEL = 10  # GitHub shows this many errors, warnings and notices of one step, and drops the rest
MAX_MESSAGE = 2000
_COMMANDS = {"error": "error", "warning": "warning", "note": "notice"}


def render(verdict: Verdict, view: View) -> str:
    """Return the annotations, and then as plain lines what GitHub has no room for."""
    lines, rest = [], []
    for level, command in _COMMANDS.items():
        findings = [f for f in wording.shown(verdict, view.shows_all) if f.level == level]
        # One line of each cause first, so that a cause with many lines does not hide the others.
        ranked = [(rank, f) for cause in wording.causes(findings) for rank, f in enumerate(cause.findings)]
        findings = [finding for _, finding in sorted(ranked, key=lambda pair: pair[0])]
        general = list(verdict.errors[:MAX_A_LEVEL]) if level == "error" else []
        lines += [f"::{command} title=opcheck::{_data(text)}" for text in general]
        room = MAX_A_LEVEL - len(general)
        lines += [_annotation(command, finding) for finding in findings[:room]]
        rest += [f"{level} at {wording.place(f)}: {wording.sentence(f)}" for f in findings[room:]]
    if rest:
        rest.insert(0, f"{len(rest):,} more, past GitHub's limit on annotations:")
    rest += [f"note: {note}" for note in wording.remarks(verdict, view.shows_all)]
    return "\n".join([*lines, *map(printable, rest), wording.last_line(verdict)]) + "\n"


def _annotation(command: str, finding: Finding) -> str:
    properties = {
        "file": finding.file,
        "line": wording.line_in_file(finding.place),
        "title": f"opcheck: {finding.op} {finding.status}",
    }
    spelled = (f"{key}={_data(value).replace(':', '%3A').replace(',', '%2C')}" for key, value in properties.items())
    return f"::{command} {','.join(spelled)}::{_data(wording.sentence(finding))}"


def _data(value: object) -> str:
    return printable(value)[:MAX_MESSAGE].replace("%", "%25")
