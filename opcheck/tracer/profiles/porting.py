"""Decides how a program reaches the target's device, from what it does.

With `--porting auto` a program starts as it is, with no CUDA. If it then needs CUDA, it is ported on the spot, unless
it has had an answer that a ported program would not get. In that case the command starts it again.
"""

import dis
from collections.abc import Callable

from opcheck.core.facts import NeedsPorting, Ported, PortedBelowImports, ToldOfCuda
from opcheck.core.job import Porting
from opcheck.tracer.places import Owner
from opcheck.tracer.run import Run

_IMPORTING = (dis.opmap["IMPORT_NAME"], dis.opmap["IMPORT_FROM"])
_MOST_HOST_CALLS = 50_000  # far more than it takes to build a model


class PortingState:
    def __init__(self, run: Run) -> None:
        self._run = run
        self.current: Porting = "native"
        self.is_open = True  # nothing has decided it yet
        self.on_transfer: list[Callable[[], None]] = []  # each runs when the translation begins
        self._was_told = self._was_told_in_imports = self._has_used_a_card = False
        self._host_calls = 0

    def start(self) -> None:
        """Take the choice that the user has made, or an earlier run."""
        if self._run.job.porting != "auto":
            self.decide(*self._run.job.given_porting)

    def decide(self, porting: Porting, reason: str) -> None:
        begins = self.current == "native" != porting
        self.current = porting
        self.is_open = False
        self._run.log.say(Ported(porting, reason))
        if begins:
            for action in self.on_transfer:
                action()

    @property
    def is_ported(self) -> bool:
        """Return whether what the program says of another device is translated."""
        return self.current != "native"

    @property
    def reports_cuda_available(self) -> bool:
        """Return whether to say that CUDA is there. A traced block cannot start again, so it is told so at first."""
        return self.is_ported or (self.is_open and not self._run.folder)

    def note_answer(self, may_be_left_in_imports: bool = True) -> None:
        """Note that the caller gets an answer that depends on the porting.

        One that a library gets while it is imported stays true, if transfer_to_npu is imported after it.
        """
        if self.is_open:
            asker = next((owner for owner, _ in self._run.places.callers() if owner is not Owner.TORCH), None)
            if may_be_left_in_imports and asker is not Owner.USER and self.is_in_imports():
                self._was_told_in_imports = True
            else:
                self._was_told = True
            self._run.log.say(ToldOfCuda(asker is Owner.USER))

    def needs(self, device: str) -> None:
        """Note a use of an absent device that would stop the program."""
        if not self.is_open:
            return
        reason = f"it uses {device.replace('cuda', 'CUDA')} at {self._run.places.here_in_words()}"
        is_too_late = self._was_told or (self._was_told_in_imports and self.is_in_imports())
        if is_too_late and device == "cuda" and self._run.folder:
            self._start_again(reason)
        if self._was_told_in_imports and self._run.folder:
            self._run.log.say(PortedBelowImports())
        self.decide("assumed", reason)

    def note_call(self, on_device: bool) -> None:
        """Count a call. Under --max-calls or --max-seconds, a program that settles for the host may never end."""
        if on_device:
            self._has_used_a_card = True
        elif self._was_told and self.is_open:
            self._host_calls += 1
            if self._host_calls == _MOST_HOST_CALLS and (self._run.job.max_calls or self._run.job.max_seconds):
                self.note_work_on_the_host()

    def note_work_on_the_host(self) -> None:
        """Note that the program has begun its real work, such as a backward pass. It may still have no card."""
        if self.is_open and self._was_told and self._run.folder and self._run.job.profile and not self._has_used_a_card:
            self._start_again("without CUDA it works on the host")

    def _start_again(self, reason: str) -> None:
        self._run.log.say(NeedsPorting(reason))
        self._run.halt("it had shown that it needs CUDA")

    def is_in_imports(self) -> bool:
        """Return whether the user's innermost line is an import."""
        frame = next((frame for owner, frame in self._run.places.callers() if owner is Owner.USER), None)
        return frame is not None and frame.f_code.co_code[frame.f_lasti] in _IMPORTING
