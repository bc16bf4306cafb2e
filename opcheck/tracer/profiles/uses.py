"""Notes where a program uses an API or a package that a target may lack."""

from typing import Literal

from opcheck.core.circumstances import Given
from opcheck.core.facts import ApiUsed
from opcheck.tracer.places import Owner
from opcheck.tracer.run import Run


class Uses:
    def __init__(self, run: Run) -> None:
        self._log = run.log
        self._places = run.places
        self._have_asked: set[str] = set()  # libraries

    def note_question(self) -> None:
        """Note that the libraries on the stack have asked whether CUDA is there, so they may do without it."""
        self._have_asked.update(self._libraries_calling())

    def note(
        self,
        kind: Literal["api", "package"],
        name: str,
        given: Given = Given.NOTHING,
        value: str = "",
        *,
        guarded: bool = False,
        helped: bool = False,
        is_asked_by_user: bool = False,
    ) -> None:
        """Record one use at the user's line. `helped` means that transfer_to_npu had been imported.

        A use that comes through a library is the library's, unless `is_asked_by_user` is set.
        """
        user, library = self._places.here()
        if library and (is_asked_by_user or library[0].startswith("torch/")):
            library = None
        if self._places.is_library_line(user):  # the command is a library's own, so no line is the user's
            library = user
        unasked = library is not None and self._have_asked.isdisjoint(self._libraries_calling())
        self._log.say(ApiUsed(kind, name, user, library, given, value, guarded, helped, unasked))

    def _libraries_calling(self) -> set[str]:
        frames = (frame for owner, frame in self._places.callers() if owner is Owner.LIBRARY)
        return {str(frame.f_globals.get("__name__")).partition(".")[0] for frame in frames}
