"""One Python process of a traced job. Tracing starts when it first imports torch, so other processes cost nothing."""

import atexit
import builtins
import contextlib
import importlib
import importlib.util
import json
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from opcheck.core.children import exit_when_gone
from opcheck.core.job import Job
from opcheck.tracer.launch import children, endings, exit_codes, renames, uploads
from opcheck.tracer.launch.budget import Budget
from opcheck.tracer.ledger import Ledger
from opcheck.tracer.loading import Load, around_loading
from opcheck.tracer.patches import Patches, argument
from opcheck.tracer.places import Owner, Places

_forever = contextlib.ExitStack()  # tracing stays on until the process ends


def start(settings: str) -> None:
    job = Job.from_json(Path(settings).read_text())
    folder = os.path.dirname(settings)

    def emit(record: dict[str, Any]) -> None:
        # It is opened each time, since programs close descriptors and fork, and records are few.
        with contextlib.suppress(FileNotFoundError), open(os.path.join(folder, str(os.getpid())), "a") as records:
            records.write(json.dumps(record) + "\n")

    ledger, places = Ledger(emit), Places(job.root, job.own)
    patches = _forever.enter_context(Patches(ledger.say_missing))
    endings.install(patches, ledger, places)
    if _runs_a_script_of_the_user_s(places):
        atexit.register(exit_codes.record_at_exit, folder)
        ledger.say("step", os.getppid())
    children.install(patches, ledger, places)
    renames.install(patches)
    uploads.install(patches, ledger, places, folder)

    def trace() -> None:
        real = _real_card()
        from opcheck.tracer.switch import recorded

        exit_when_gone(job.parent)
        if threading.current_thread() is not threading.main_thread():
            ledger.say("missed", "torch was first imported in a thread, so the other threads were not traced")
        _forever.enter_context(recorded(job, real, ledger, places, Budget(job, ledger, places, folder).tick))

    patched = ["safetensors"] if job.no_weights else []  # it cannot be patched while its own import is running
    _when_torch_is_imported(trace, {*job.packages, "torch_npu", *patched}, places, ledger)


def _runs_a_script_of_the_user_s(places: Places) -> bool:
    """Return whether this process is a step of the job. A tool such as pip is not, and nor is a test with `-c`."""
    script = sys.argv[0]
    if script == "-m":
        module = sys.orig_argv[-len(sys.argv)].replace(".", os.sep)
        script = next(filter(os.path.isfile, (f"{module}.py", os.path.join(module, "__main__.py"))), "")
    return os.path.isfile(script) and places.classify(script)[0] is Owner.USER


def _when_torch_is_imported(action: Callable[[], None], also: set[str], places: Places, ledger: Ledger) -> None:
    """Run `action` as soon as torch is imported. A package in `also`, or a thread of the user's, imports it first."""
    triggers, find_spec = Patches(ledger.say_missing), importlib.util.find_spec
    if not find_spec("torch"):
        return

    def load_and_trace(load: Load, module: ModuleType) -> None:
        triggers.close()
        with Patches(ledger.say_missing) as settings:
            if find_spec("torch_npu"):  # without CANN it would break the import of torch
                settings.set_variable("TORCH_DEVICE_BACKEND_AUTOLOAD", "0")
            load(module)
            action()

    def after_torch(owner: Any, function: str, wants_torch: Callable[[Any], bool]) -> None:
        def call(real: Any, *args: Any, **kwargs: Any) -> Any:
            if "torch" not in sys.modules and wants_torch(argument(args, kwargs, 0, "name", "")):
                importlib.import_module("torch")
                real = getattr(owner, function)
            return real(*args, **kwargs)

        triggers.wrap(owner, function, call)

    for owner, function in ((builtins, "__import__"), (importlib, "import_module"), (importlib.util, "find_spec")):
        after_torch(owner, function, lambda name: name.partition(".")[0] in also)
    after_torch(threading.Thread, "start", lambda _: places.caller() is Owner.USER)
    triggers.callback(around_loading({"torch": load_and_trace}))


def _real_card() -> str | None:
    """Return the type of the card that is really here.

    Asking would start the driver before the program has chosen its cards, so a forked process asks.
    """
    import torch

    from opcheck.torch_tools import modes

    has_torch_npu = importlib.util.find_spec("torch_npu") is not None
    if not (has_torch_npu or torch.version.cuda or torch.version.hip) or not hasattr(os, "fork"):
        return modes.accelerator()
    kinds = (None, "cuda", "npu")
    if not (child := os.fork()):
        with contextlib.suppress(BaseException):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
            with contextlib.suppress(Exception):
                importlib.import_module("torch_npu")
            endings.exit_quietly(kinds.index(modes.accelerator()))
        endings.exit_quietly(0)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    kind = kinds[code] if 0 <= code < len(kinds) else None
    if kind == "npu":
        importlib.import_module("torch_npu")
    return kind
