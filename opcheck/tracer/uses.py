"""Notes where a program uses an API or a package that a target may lack."""

import functools

from opcheck.core.guards import guards_call, guards_import
from opcheck.tracer.ledger import Ledger
from opcheck.tracer.places import Owner, Places, syntax_of


class Uses:
    def __init__(self, ledger: Ledger, places: Places) -> None:
        self._ledger, self._places = ledger, places

    def note(
        self,
        kind: str,
        name: str,
        argument: str = "",
        guarded: bool = False,
        helped: bool = False,
        is_the_user_s: bool = False,
    ) -> None:
        """Record one use at the user's line. `helped` means that transfer_to_npu had been imported.

        A use that comes through a library is the library's, unless `is_the_user_s` says that the user asked for it.
        """
        user, library = self._places.here()
        library = library if library and not (is_the_user_s or library[0].startswith("torch/")) else None
        self._ledger.say("use", (kind, name, argument, guarded, helped, user, library))

    def is_guarded(self) -> bool:
        """Return whether the code that called torch expects this call to fail where the device is absent."""
        frame = next((frame for owner, frame in self._places.callers() if owner is not Owner.TORCH), None)
        return frame is not None and _is_call_guarded(frame.f_code.co_filename, frame.f_lineno or 0)

    def is_import_guarded(self) -> bool:
        """Return whether any of the user's code on the stack goes on if an import fails."""
        frames = (frame for owner, frame in self._places.callers() if owner is Owner.USER)
        return any(guards_import(syntax_of(frame.f_code.co_filename), frame.f_lineno or 0) for frame in frames)


@functools.cache
def _is_call_guarded(file: str, line: int) -> bool:
    return guards_call(syntax_of(file), line)
