"""Makes a fork of the warm process act as a new Python would: with its own arguments, path, streams and exit.

torch is loaded, but hidden until the program imports it, since the tracer starts at that import.
"""

import atexit
import contextlib
import ctypes
import gc
import importlib.machinery
import os
import runpy
import signal
import struct
import sys
import tempfile
import threading
import types

_CAPABILITIES_VERSION = 0x20080522
_BASE_PATH = [folder for folder in sys.path[1:] if folder not in os.environ.get("PYTHONPATH", "").split(os.pathsep)]


class HiddenTorch:
    """A finder and a loader that give the loaded torch back."""

    def __init__(self):
        self.modules = {name: sys.modules.pop(name) for name in list(sys.modules) if name.split(".")[0] == "torch"}

    def find_spec(self, name, path=None, target=None):
        found = importlib.machinery.PathFinder.find_spec(name) if name == "torch" else None
        if not found or found.origin != self.modules["torch"].__file__:
            return None
        found.loader = self
        return found

    def create_module(self, spec):
        self._spec = self.modules["torch"].__spec__
        return self.modules["torch"]

    def exec_module(self, torch):
        sys.meta_path.remove(self)
        sys.modules.update(self.modules)
        torch.__spec__ = self._spec
        torch.default_generator.seed()
        for finder in list(sys.meta_path):  # the tracer waits for some of torch's modules to be loaded
            for name, action in getattr(finder, "_actions", {}).items():
                if name != "torch" and name in self.modules:
                    action(lambda _: None, self.modules[name])


def take_over(variables):
    """Take these variables, and the streams that are at descriptors 0, 1 and 2."""
    os.environ.clear()
    os.environ.update(variables)
    tempfile.tempdir = None
    sys.stdin = sys.__stdin__ = open(0, closefd=False)  # noqa: SIM115
    sys.stdout = sys.__stdout__ = open(1, "w", 1, closefd=False)  # noqa: SIM115
    sys.stderr = sys.__stderr__ = open(2, "w", 1, errors="backslashreplace", closefd=False)  # noqa: SIM115


def can_run(command):
    return command[0] == sys.executable and (command[1] == "-m" or command[1].endswith(".py"))


def start_and_stay(outcome, start, *arguments):
    try:
        outcome.set_result(start(*arguments))
    except Exception as error:
        outcome.set_exception(error)
    threading.Event().wait()


def exec_or_become(program, command, variables, execvpe=os.execvpe):
    os.execvpe = execvpe
    become(command, variables) if can_run(command) else execvpe(program, command, variables)


def become(command, variables):
    """Run `python SCRIPT` or `python -m MODULE` in this process, and end with it."""
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        with contextlib.suppress(OSError):
            os.close(descriptor) if descriptor > 2 else None
    if os.geteuid():  # an exec would drop the capabilities that a user namespace gives
        ctypes.CDLL(None).capset(struct.pack("Ii", _CAPABILITIES_VERSION, 0), bytes(24))
    take_over(dict(variables))
    for number, handler in {
        signal.SIGTERM: signal.SIG_DFL,
        signal.SIGHUP: signal.SIG_DFL,
        signal.SIGPIPE: signal.SIG_IGN,
    }.items():
        signal.signal(number, handler)
    threading.current_thread()._daemonic = False
    sys.modules["numpy"].random.seed()
    is_module = command[1] == "-m"
    sys.orig_argv, sys.argv = list(command), ["-m", *command[3:]] if is_module else list(command[1:])
    sys.path[:] = [*filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)), *_BASE_PATH]
    sys.path_importer_cache.clear()
    sys.modules["__main__"] = main = types.ModuleType("__main__")
    sys.modules.pop("sitecustomize", None)

    def run():
        with contextlib.suppress(ImportError):
            importlib.import_module("sitecustomize")
        sys.path.insert(0, os.getcwd() if is_module else os.path.dirname(os.path.realpath(command[1])))
        if is_module:
            runpy._run_module_as_main(command[2])
        else:
            main.__file__ = os.path.abspath(command[1])
            with open(main.__file__, "rb") as file:
                code = compile(file.read(), main.__file__, "exec")
            exec(code, vars(main))

    run_and_exit(run, then=vars(main).clear)


def run_and_exit(function, then=lambda: None):
    code = 1
    try:
        function()
        code = 0
    except SystemExit as ending:
        code = ending.code or 0
        if not isinstance(code, int):
            print(code, file=sys.stderr)
            code = 1
    except BaseException as error:
        sys.excepthook(type(error), error, error.__traceback__)
    finally:
        with contextlib.suppress(Exception):
            threading._shutdown()
            atexit._run_exitfuncs()
            then()
            gc.collect()
            sys.stdout.flush(), sys.stderr.flush()
        ctypes.PyDLL(None).exit(code)
