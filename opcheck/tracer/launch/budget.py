"""Stops a long run, for --max-calls and --max-seconds. Both count from the first call on a device.

Calls on the host are set-up, unless the program shows that it does its work there.
"""

import re
import sys
import threading
import time

from opcheck.core.facts import HostChosen
from opcheck.devices import DEVICES
from opcheck.torch_tools import modes
from opcheck.tracer.places import source_of
from opcheck.tracer.run import Run

_DEVICES = "|".join(rf"{device}(?![a-z])" for device in DEVICES)
_HINT_OF_A_DEVICE = re.compile(rf"{_DEVICES}|gpu|device|accelerat|trainer|pipeline|deepspeed|fabric", re.IGNORECASE)
_LOOK_EVERY = 0.2  # seconds


class Budget:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._job = run.job
        self._counts = {True: 0, False: 0}  # on a device, and on the host
        self._looked_at = 0.0
        self._began = 0.0  # the time of the first call on the host
        self._model_began = 0.0  # and that of the first in a module
        self._has_a_hint = False

    def tick(self, on_device: bool) -> None:
        job = self._job
        self._counts[on_device] = count = self._counts[on_device] + 1
        if on_device:
            if count == 1 and job.max_seconds:
                timer = threading.Timer(job.max_seconds, self._run.halt, [f"{job.max_seconds:g} s"])
                timer.daemon = True
                timer.start()
            if count == job.max_calls:
                self._run.halt(f"{count:,} calls")
        elif (job.max_calls or job.max_seconds) and not self._counts[True]:
            self._tick_on_the_host(count)

    def _tick_on_the_host(self, count: int) -> None:
        job = self._job
        if count == job.max_calls and not self._may_use_a_device():
            self._stop_on_the_host(count)
        now = time.monotonic()
        if not job.max_seconds or now < self._looked_at + _LOOK_EVERY:
            return
        self._looked_at = now
        self._began = self._began or now
        if modes.running_modules():
            self._model_began = self._model_began or now
        if self._model_began and now > self._model_began + job.max_seconds:
            self._stop_on_the_host(count)
        if now > self._began + job.max_seconds:
            self._end_long_set_up(count)

    def _end_long_set_up(self, count: int) -> None:
        choices = [choice for choice in self._run.log.said(HostChosen) if not choice.library]
        if choices:
            self._start_again_if_it_helps()
        if any(choice.is_sure for choice in choices) or not self._may_use_a_device():
            self._stop_on_the_host(count)

    def _stop_on_the_host(self, count: int) -> None:
        self._start_again_if_it_helps()
        self._run.halt(f"{count:,} calls, none of them on a device")

    def _start_again_if_it_helps(self) -> None:
        for tell in self._run.on_work_on_the_host:
            tell()

    def _may_use_a_device(self) -> bool:
        """Return whether the user's code suggests that it will use a device later."""
        if self._has_a_hint:
            return True
        files = (getattr(module, "__file__", None) for module in list(sys.modules.values()))
        user_files = (file for file in files if isinstance(file, str) and self._run.places.is_user_file(file))
        self._has_a_hint = any(_HINT_OF_A_DEVICE.search(source_of(file)) for file in user_files)
        return self._has_a_hint
