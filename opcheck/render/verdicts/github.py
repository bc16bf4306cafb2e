"""The gate's verdict as GitHub workflow commands, which annotate the user's lines."""

from opcheck.core.text import printable
from opcheck.core.trace import Line
from opcheck.gate.verdict import Verdict
from opcheck.render import cause_words
from opcheck.render import verdict_words as wording
from opcheck.render.formats import View

MAX_A_LEVEL = 10  # GitHub shows this many errors, warnings and notices of one step, and drops the rest
MAX_MESSAGE = 2000
_COMMANDS = {"error": ("error",), "warning": ("warning",), "notice": ("slow", "note")}


def render(verdict: Verdict, view: View) -> str:
    """Return annotations for the causes and then for their findings, and as plain lines what has no room."""
    lines = []
    rest = []
    pairs = cause_words.in_order_of_causes(verdict.causes, wording.shown(verdict, view.shows_all))
    for command, levels in _COMMANDS.items():
        causes = (cause for cause in verdict.causes if cause.level in levels)
        notes = [(cause.places[0], cause.says, cause_words.cause_sentence(cause)) for cause in causes]
        notes += [
            (finding.place, f"{finding.op} {finding.status}", cause_words.sentence(finding))
            for finding, cause in pairs
            if finding.level in levels
            and not (cause and finding.place == cause.places[0] and not cause_words.lies_elsewhere(cause))
        ]
        general = verdict.errors[:MAX_A_LEVEL] if command == "error" else ()
        lines += [f"::{command} title=opcheck::{_data(text)}" for text in general]
        count = MAX_A_LEVEL - len(general)
        lines += [_annotation(command, *note) for note in notes[:count]]
        rest += [f"{command} at {place}: {message}" for place, _, message in notes[count:]]
    if rest:
        rest.insert(0, f"{len(rest):,} more, past GitHub's limit on annotations:")
    rest += [f"note: {note}" for note in wording.remarks(verdict, view.shows_all)]
    return "\n".join([*lines, *map(printable, rest), wording.checked_calls(verdict), wording.outcome(verdict)]) + "\n"


def _annotation(command: str, place: Line, title: str, message: str) -> str:
    properties = {"file": place.file, "line": cause_words.line_in_file(place), "title": f"opcheck: {title}"}
    spelled = (f"{key}={_data(value).replace(':', '%3A').replace(',', '%2C')}" for key, value in properties.items())
    return f"::{command} {','.join(spelled)}::{_data(message)}"


def _data(value: object) -> str:
    return printable(value)[:MAX_MESSAGE].replace("%", "%25")
