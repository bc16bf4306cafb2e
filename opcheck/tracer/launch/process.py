"""One Python process of a traced job. Tracing starts when it first imports torch, so other processes cost nothing."""

import ast
import atexit
import builtins
import contextlib
import ctypes
import gc
import importlib
import importlib.util
import os
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from opcheck.core.children import exit_when_gone
from opcheck.core.facts import Fact, RunsAStep
from opcheck.core.garbage import without_collection
from opcheck.core.job import SETTINGS_VARIABLE, UNWRITTEN_SUFFIX, Job
from opcheck.devices import DEVICES
from opcheck.tracer.blame import Blame
from opcheck.tracer.fact_log import FactLog
from opcheck.tracer.launch import children, endings, exit_codes, launchers, network, renames, seeds
from opcheck.tracer.launch.steps.loops import Loops
from opcheck.tracer.launch.user_code import UserCode
from opcheck.tracer.loading import Load, around_loading
from opcheck.tracer.patches import Patches, argument
from opcheck.tracer.places import Owner, Places
from opcheck.tracer.profiles.demand_rewrite import GOES_ON
from opcheck.tracer.run import Run

_VENDOR_PACKAGES = [device.package for device in DEVICES.values() if device.package]
_forever = contextlib.ExitStack()  # tracing stays on until the process ends
_user_code: list[UserCode] = []  # that of this process, once it has started
_exit_quietly = os._exit  # it records nothing


def start(settings: str) -> None:
    job = Job.from_json(Path(settings).read_text())
    folder = os.path.dirname(settings)
    log = FactLog(lambda fact: _write(fact, folder))
    places = Places(job.root, job.user_code, job.started)
    run = Run(job, log, places, _forever.enter_context(Patches(log.note_missing)), Blame(log, places), folder)
    endings.install(run)
    if _runs_user_script(places):
        atexit.register(exit_codes.record_at_exit, folder)
        log.say(RunsAStep(os.getppid()))
        if job.compares:
            seeds.seed_python_and_numpy(run)
    children.install(run)
    launchers.install(run)
    renames.install(run.patches)
    network.install(run)
    run.watch_variables()
    run.patches.add(builtins, GOES_ON, lambda *_: False)  # the profile takes its place once torch is imported
    user_code = UserCode(run)
    user_code.install()
    _user_code.append(user_code)
    loops = Loops(run) if job.steps else None
    patched = ["safetensors"] if job.no_weights else []  # it cannot be patched while its own import is running
    triggers = {*job.packages, *_VENDOR_PACKAGES, *patched, *job.vendor_modules}
    _when_torch_is_imported(run, triggers, lambda: _trace(run, user_code, loops))


def prepare_cell(tree: ast.Module, file: str) -> None:
    """Rewrite a notebook's cell as a file of the user's would be."""
    _user_code[0].rewrite(tree, file)


def watch_cell(code: CodeType) -> None:
    """Follow the functions that a notebook's cell defines."""
    _user_code[0].watch(code)


def tell(fact: Fact) -> None:
    """Hand a fact to the command, for a program of opcheck's own."""
    _write(fact, os.path.dirname(os.environ[SETTINGS_VARIABLE]))


def _write(fact: Fact, folder: str) -> None:
    """Add a fact to this process's records. The file is opened each time, since programs close descriptors and fork."""
    path = os.path.join(folder, str(os.getpid()))
    try:
        with open(path, "a") as records:
            records.write(fact.to_json() + "\n")
    except OSError:  # a full disk must not look like an error of the program's
        with contextlib.suppress(OSError):
            Path(path + UNWRITTEN_SUFFIX).touch()


def _runs_user_script(places: Places) -> bool:
    """Return whether this process is a step of the job. A tool such as pip is not, and nor is a test with `-c`."""
    script = sys.argv[0]
    if script == "-m":
        module = sys.orig_argv[-len(sys.argv)].replace(".", os.sep)
        script = next(filter(os.path.isfile, (f"{module}.py", os.path.join(module, "__main__.py"))), "")
    return os.path.isfile(script) and places.classify(script)[0] is Owner.USER


def _when_torch_is_imported(run: Run, also: set[str], trace: Callable[[], None]) -> None:
    """Trace as soon as torch is imported. A package in `also`, or a thread of the user's, imports it first."""
    triggers = Patches(run.log.note_missing)
    find_spec = importlib.util.find_spec
    if not find_spec("torch"):
        return

    def load_and_trace(load: Load, module: ModuleType) -> None:
        triggers.close()
        with contextlib.nullcontext() if run.job.keeps_writes else _never_collected():
            with Patches(run.log.note_missing) as settings:
                if any(map(find_spec, _VENDOR_PACKAGES)):  # without its card, it would break the import of torch
                    settings.set_variable("TORCH_DEVICE_BACKEND_AUTOLOAD", "0")
                load(module)
            trace()

    def after_torch(owner: Any, function: str, wants_torch: Callable[[Any], bool]) -> None:
        def call(real: Any, *args: Any, **kwargs: Any) -> Any:
            if "torch" not in sys.modules and wants_torch(argument(args, kwargs, 0, "name", "")):
                importlib.import_module("torch")
                real = getattr(owner, function)
            return real(*args, **kwargs)

        triggers.wrap(owner, function, call)

    for owner, function in ((builtins, "__import__"), (importlib, "import_module"), (importlib.util, "find_spec")):
        after_torch(owner, function, lambda name: name.partition(".")[0] in also)
    after_torch(threading.Thread, "start", lambda _: run.places.caller() is Owner.USER)
    triggers.callback(around_loading({"torch": load_and_trace}))


@contextlib.contextmanager
def _never_collected() -> Iterator[None]:
    """Keep the garbage collector away from torch's many objects, which pays for the tracer's own start.

    An older cycle is then never freed either. It might hold an open file, so this is not for a run that keeps writes.
    """
    with without_collection():
        yield
        gc.freeze()


def _trace(run: Run, user_code: UserCode, loops: Loops | None) -> None:
    from opcheck.tracer.launch.budget import Budget
    from opcheck.tracer.profiles.real import real_card
    from opcheck.tracer.switch import turn_on

    if run.job.compares:
        sys.modules["torch"].default_generator.manual_seed(run.log.rank or 0)
        if not _runs_user_script(run.places):  # a launcher with no torch may draw its ports
            seeds.seed_python_and_numpy(run)
    real = real_card(_exit_quietly)
    exit_when_gone(run.job.parent)
    user_code.watch_running_files()
    route = turn_on(run, real, Budget(run).tick)
    if loops:
        from opcheck.tracer.launch.steps import hooks

        hooks.install(loops)
    if threading.current_thread() is not threading.main_thread():
        _in_the_main_thread(lambda: _forever.enter_context(route.tracing()))


def _in_the_main_thread(action: Callable[[], object]) -> None:
    """Have the main thread run an action before its next step. Each thread must turn its own modes on."""

    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)  # type: ignore[untyped-decorator]
    def pending_call(_: object) -> int:
        action()
        return 0

    _forever.callback(id, pending_call)  # C holds no reference to it
    ctypes.pythonapi.Py_AddPendingCall(pending_call, None)
