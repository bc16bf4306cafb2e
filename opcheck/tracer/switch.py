"""Turns emulation and recording on for a thread and all that it starts, and off again."""

import contextlib
import os
import subprocess
from collections.abc import Callable, Iterator
from multiprocessing.process import BaseProcess
from typing import Any

import torch

from opcheck.core.job import Job
from opcheck.torch_tools import modes
from opcheck.tracer.emulate import accelerator, autocast, compiler, distributed, imports, libraries, no_weights, storage
from opcheck.tracer.emulate.machine import Machine
from opcheck.tracer.launch.endings import watch_threads
from opcheck.tracer.ledger import Emit, Ledger
from opcheck.tracer.memory import Memory
from opcheck.tracer.patches import Patches
from opcheck.tracer.places import Places
from opcheck.tracer.record import following
from opcheck.tracer.record.books import Bookkeeper
from opcheck.tracer.record.recorder import Recorder
from opcheck.tracer.tags import Tags


@contextlib.contextmanager
def recorded(
    job: Job, real: str | None, ledger: Ledger, places: Places, tick: Callable[[bool], None] = lambda _: None
) -> Iterator[None]:
    """Return a context in which a block is recorded.

    `real` is the type of the card that is really here, and `tick(on_device)` is called after each call.
    """
    ledger.say("torch", str(torch.__version__))
    with Patches(ledger.say_missing) as patches:
        patches.callback(ledger.flush)
        machine = Machine(job, real, patches, ledger, places, Tags(Memory(ledger, places)))
        patches.callback(machine.tags.forget)
        for profile in machine.profiles.values():
            profile.install(machine)
        for part in (accelerator, autocast, compiler, distributed, storage, no_weights, libraries, imports):
            part.install(machine)
        recorder = Recorder(machine, Bookkeeper(machine, tick))
        following.install(machine, recorder)
        with recorder.recording():
            yield


@contextlib.contextmanager
def recorded_block(job: Job, emit: Emit) -> Iterator[None]:
    """Return a context that records a block of the caller's own process. Its child processes are only named."""
    ledger, places = Ledger(emit), Places(job.root)

    def noting(real: Any, *args: Any, **kwargs: Any) -> Any:
        # Libraries also ask the system things, such as uname. Those run no torch.
        if places.caller_is_user() or any(
            word in str(args[1:2] or type(args[0])) for word in ("python", "torchrun", "Process")
        ):
            ledger.say("note", "a process started at {}:{} was not traced".format(*places.here()[0]))
        return real(*args, **kwargs)

    with Patches(ledger.say_missing) as patches:
        for owner, name in ((subprocess.Popen, "__init__"), (os, "system"), (BaseProcess, "start")):
            patches.wrap(owner, name, noting)
        watch_threads(patches, ledger, places)
        with recorded(job, modes.accelerator(), ledger, places):
            yield
