"""`python server.py jobs|workers` loads opcheck and torch, and then forks one command for each request on its input.

A job or a worker that the command starts with this Python is a fork too. Everything else is the real thing: the
rehearsal, the tracer, the records and the exit codes.
"""

import concurrent.futures
import ctypes
import gc
import importlib
import json
import os
import pkgutil
import signal
import socket
import subprocess
import sys
import threading
import types
import warnings
from pathlib import Path

import opcheck
from opcheck.cli.app import main
from opcheck.core.trace import Call, Line, Trace
from opcheck.probe import worker
from opcheck.rehearsal import way

HERE = Path(__file__).parent
LONGEST_COMMAND = 800  # seconds


def load_as_part_of_python(path):
    """The tracer would take the frames of an ordinary file for the user's."""
    module = types.ModuleType(path.stem)
    exec(compile(path.read_text(), f"<frozen {path.stem}>", "exec"), vars(module))
    return module


def warm_up(kind):
    for package in ("gate", "render", "fix", "knowledge", "probe"):
        for found in pkgutil.walk_packages([f"{opcheck.__path__[0]}/{package}"], f"opcheck.{package}."):
            if ".importers" not in found.name:
                importlib.import_module(found.name)
    for target in ("npu", "cuda"):
        opcheck.check(
            Trace(calls=(Call(op="add", dtype="float32", phase="forward", count=1, user=Line("", 1)),)), target
        )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if kind == "jobs":
            modules = ["torch", "torch._dynamo", "opcheck.tracer.switch", "opcheck.tracer.launch.process"]
        else:
            modules = ["torch", "torch.testing._internal.common_methods_invocations"]
        for name in modules:
            importlib.import_module(name)
    gc.freeze()
    # Exit handlers run from the last to the first. These two end a fork before torch's, which take 0.1 s.
    libc = ctypes.CDLL(None)
    libc.on_exit(libc._exit, None)
    libc.__cxa_atexit(libc.fflush, None, None)


def start_from_a_thread(chosen, *arguments, start=way.start, execvpe=os.execvpe):
    """The job is a fork of that thread, so its stack holds nothing of the command. It dies when the thread ends."""
    if chosen.stops_at_every_path:  # interception starts at the job's first exec
        os.execvpe = execvpe
        return start(chosen, *arguments)
    os.execvpe = interpreter.exec_or_become
    outcome = concurrent.futures.Future()
    threading.Thread(target=interpreter.start_and_stay, args=(outcome, start, chosen, *arguments), daemon=True).start()
    return outcome.result()


class ForkedWorker(subprocess.Popen):
    def _execute_child(self, *arguments):
        command, variables, streams = arguments[0], arguments[6], arguments[10:16]
        if not interpreter.can_run(command):
            super()._execute_child(*arguments)
            return
        self.pid = os.fork()
        if not self.pid:
            os.setsid()
            for number, descriptor in enumerate((streams[0], streams[3], streams[5])):
                os.dup2(descriptor, number)
            interpreter.become(command, variables)
        self._child_created = True
        self._close_pipe_fds(*streams)


def run_command(request, streams):
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for number, descriptor in enumerate(streams, 1):
        os.dup2(descriptor, number)
        os.close(descriptor)
    os.chdir(request["folder"])
    interpreter.take_over(request["variables"])
    if request["limits"]:
        confined.confine(request["limits"])
    way.start = start_from_a_thread
    worker.subprocess = types.SimpleNamespace(**vars(subprocess) | {"Popen": ForkedWorker})
    sys.argv = ["opcheck", *request["arguments"]]
    signal.alarm(LONGEST_COMMAND)
    interpreter.run_and_exit(main)


if __name__ == "__main__":
    interpreter = load_as_part_of_python(HERE / "interpreter.py")
    confined = load_as_part_of_python(HERE.parent / "rehearsal" / "programs" / "confined.py")
    warm_up(sys.argv[1])
    sys.meta_path.insert(0, interpreter.HiddenTorch())
    line = socket.socket(fileno=os.dup(0))
    while (message := socket.recv_fds(line, 2**20, 2))[0]:
        if not (command := os.fork()):
            line.close()
            run_command(json.loads(message[0]), message[1])
        for descriptor in message[1]:
            os.close(descriptor)
        line.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(command, 0)[1]))
    os._exit(0)
