"""Stops a long run, for --max-calls and --max-seconds. Both count from the first call on a device."""

import re
import sys
import threading
import time

from opcheck.devices import DEVICES
from opcheck.tracer.places import Owner, source_of
from opcheck.tracer.run import Run

_DEVICES = "|".join(rf"{device}(?![a-z])" for device in DEVICES)
_HINT_OF_A_DEVICE = re.compile(rf"{_DEVICES}|gpu|device|accelerat|trainer|pipeline|deepspeed|fabric", re.IGNORECASE)


class Budget:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._job = run.job
        self._counts = {True: 0, False: 0}  # on a device, and on the host
        self._host_started = 0.0
        self._waits_for_a_device = False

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
        elif (job.max_calls or job.max_seconds) and not self._waits_for_a_device and not self._counts[True]:
            self._tick_on_the_host(count)

    def _tick_on_the_host(self, count: int) -> None:
        """Count a call on the host, unless the program's code suggests that it will use a device later."""
        self._host_started = self._host_started or time.monotonic()
        seconds = self._job.max_seconds
        if count == self._job.max_calls or (seconds and time.monotonic() - self._host_started > seconds):
            files = (getattr(module, "__file__", None) for module in list(sys.modules.values()))
            user_files = (
                file for file in files if isinstance(file, str) and self._run.places.classify(file)[0] is Owner.USER
            )
            self._waits_for_a_device = any(_HINT_OF_A_DEVICE.search(source_of(file)) for file in user_files)
            if not self._waits_for_a_device:
                self._run.halt(f"{count:,} calls, none of them on a device")
