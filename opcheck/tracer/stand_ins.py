"""Follows the values that stand in for a package or a checkpoint. One is blamed only for an error that it reached."""

import ast
import re
from typing import Any

from opcheck.tracer.odd_answers import Frames, OddAnswers, head_of, names_in, statement_at
from opcheck.tracer.places import Places

_ANY_ERROR = "."


class StandIn:
    """An object that opcheck has made up. `stands_for` names the package, the extension or the file."""

    stands_for: str


class StandIns:
    def __init__(self, places: Places) -> None:
        self._results = OddAnswers(places)
        self._markers: dict[str, str] = {}  # words in an error's message, and what they tell of

    def note_result(self, source: str) -> None:
        """Note that the caller gets a made-up value from this source."""
        self._results.note(source, _ANY_ERROR)

    def note_name(self, name: str, source: str) -> None:
        """Note a name that an error's message has only if it is about a stand-in."""
        self._markers[name] = source

    def that_reached(self, error: BaseException, frames: Frames) -> list[str]:
        """Return the sources of the stand-ins that the failing statement used."""
        words = set(re.findall(r"[\w.]+", str(error)))
        found = [source for name, source in self._markers.items() if name in words]
        for frame, line in frames:
            statement = statement_at(frame.f_code.co_filename, line) or ast.Pass()
            values: list[Any] = [
                frame.f_locals.get(name, frame.f_globals.get(name)) for name in names_in(head_of(statement))
            ]
            found += [value.stands_for for value in values if issubclass(type(value), StandIn)]
        return list(filter(None, [*found, self._results.cause_of(error, frames)]))
