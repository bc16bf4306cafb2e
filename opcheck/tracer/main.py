"""The traced program's process: runs a script or a module as Python would, with tracing on."""

import contextlib
import importlib
import importlib.machinery
import importlib.util
import json
import multiprocessing.process
import multiprocessing.spawn
import os
import runpy
import sys
import threading
import traceback
import types
from typing import Any

from opcheck.core.children import die_with_parent

_OURS = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
_forever = contextlib.ExitStack()  # tracing stays on until the process ends


def main(settings_as_json: str) -> None:
    settings = json.loads(settings_as_json)
    die_with_parent(settings["parent"])
    script, module = settings["script"], settings["module"]
    _import_torch()  # before the program's folder is on the path, as for any installed package
    sys.argv = [script or module, *settings["arguments"]]
    sys.path.insert(0, os.path.dirname(os.path.realpath(script)) if script else os.getcwd())
    settings["own"] = [script] if script else _folders_of(module)
    session = _start(settings, is_main=True)
    try:
        if script:
            _run_script(script)
        else:
            runpy.run_module(module, run_name="__main__", alter_sys=True)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        shown = [frame for frame in frames if not frame.filename.startswith((_OURS, "<frozen", runpy.__file__))]
        lines = ["Traceback (most recent call last):\n", *traceback.format_list(shown)]
        print("".join([*lines, *traceback.format_exception_only(error)]), end="", file=sys.stderr)
        session.ledger.say("raised", type(error).__name__)
        sys.exit(1)
    finally:
        for thread in threading.enumerate():  # as Python would at exit, but while their calls still count
            if thread is not threading.current_thread() and not thread.daemon and "Executor" not in thread.name:
                thread.join()
        session.ledger.flush()


def _run_script(script: str) -> None:
    """Not `runpy.run_path`, which changes `sys.argv[0]` and takes `__main__` away while threads and atexit need it."""
    loader = importlib.machinery.SourceFileLoader("__main__", os.path.abspath(script))
    sys.modules["__main__"] = module = types.ModuleType("__main__")
    vars(module).update(__file__=loader.path, __loader__=loader, __cached__=None)
    exec(compile(loader.get_data(loader.path), loader.path, "exec", dont_inherit=True), vars(module))


def _import_torch() -> None:
    """A torch_npu without CANN would break `import torch`. Then the CPU plays the NPU, as if it were not installed."""
    has_torch_npu = importlib.util.find_spec("torch_npu") is not None
    if has_torch_npu:
        os.environ["TORCH_DEVICE_BACKEND_AUTOLOAD"] = "0"
    importlib.import_module("torch")
    if has_torch_npu:
        with contextlib.suppress(Exception):
            if importlib.import_module("torch_npu").npu.is_available():
                return
        for name in [name for name in sys.modules if name.partition(".")[0] == "torch_npu"]:
            del sys.modules[name]


def _folders_of(module: str) -> list[str]:
    """An installed module that the user runs is their own code, unless it only runs other code."""
    top = module.partition(".")[0]
    spec = None if top in ("pytest", "unittest", "torch", "accelerate", "coverage") else importlib.util.find_spec(top)
    return [*(spec.submodule_search_locations or [spec.origin or ""])] if spec else []


def _start(settings: dict[str, Any], is_main: bool) -> Any:
    from opcheck.tracer.places import Places
    from opcheck.tracer.session import recorded

    def emit(record: dict[str, Any]) -> None:
        # Opened each time: programs close descriptors and fork, and records are few.
        with contextlib.suppress(FileNotFoundError), open(os.path.join(settings["folder"], str(os.getpid())), "a") as f:
            f.write(json.dumps(record) + "\n")

    limits = _Limits(settings) if is_main else None
    places = Places(settings["root"], tuple(settings["own"]))
    places.fallback = tuple(settings.get("started_at") or places.fallback)  # type: ignore[assignment]
    session = _forever.enter_context(recorded(emit, places, limits.tick if limits else lambda _: None, True))
    if limits:
        limits.ledger = session.ledger
    _follow_processes(settings, session)
    return session


class _Limits:
    """Stops a long run. Calls count afresh from the first on a device: building a model on the host makes many."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self._calls, self._seconds, self._count, self._pid = (
            settings["max_calls"],
            settings["max_seconds"],
            0,
            os.getpid(),
        )
        self.ledger: Any = None

    def tick(self, first_on_device: bool) -> None:
        if os.getpid() != self._pid:
            return
        if self._seconds:
            timer = threading.Timer(self._seconds, self._stop, [f"{self._seconds:g} s"])
            timer.daemon, self._seconds = True, None
            timer.start()
        self._count = 1 if first_on_device else self._count + 1
        if self._count == self._calls:
            self._stop(f"{self._calls:,} calls")

    def _stop(self, after: str) -> None:
        self.ledger.say("note", f"the program was stopped after {after}, and what it would do later was not traced")
        self.ledger.flush()
        with contextlib.suppress(Exception):
            sys.stdout.flush()
        os._exit(0)


def _follow_processes(settings: dict[str, Any], session: Any) -> None:
    """DataLoader workers and their kin. A forked one inherits the modes; a spawned one starts them as it unpickles."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=session.ledger.start_afresh)
    process: Any = multiprocessing.process.BaseProcess
    bootstrap, prepare = process._bootstrap, multiprocessing.spawn.get_preparation_data

    def flushing_bootstrap(*args: Any, **kwargs: Any) -> Any:
        try:
            return bootstrap(*args, **kwargs)
        finally:
            session.ledger.flush()

    class Joiner:
        def __reduce__(self) -> tuple[Any, ...]:
            return _join, ({**settings, "started_at": session.places.here()[0]},)

    process._bootstrap = flushing_bootstrap
    multiprocessing.spawn.get_preparation_data = lambda name: {**prepare(name), "opcheck": Joiner()}


def _join(settings: dict[str, Any]) -> None:
    _import_torch()
    _start(settings, is_main=False)
