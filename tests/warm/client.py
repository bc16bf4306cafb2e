"""Runs the command in a fork of a warm process. A new process would spend most of its time importing torch."""

import atexit
import concurrent.futures
import functools
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

WORKER_COMMANDS = ("run", "contribute", "devices", "ops")


@functools.cache
def can_fork():
    """A driver does not work in a fork, so a machine with a card starts real processes."""
    return sys.platform == "linux" and not any(map(os.path.exists, ("/dev/nvidiactl", "/dev/davinci_manager")))


@functools.cache
def _server(kind):
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH" or "stand_in" not in value}
    variables |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "PYTHONHASHSEED": "0"}
    command = [sys.executable, str(Path(__file__).with_name("server.py")), kind]
    with theirs:
        server = subprocess.Popen(command, stdin=theirs, env=variables, cwd="/")
    atexit.register(server.wait)
    atexit.register(ours.close)
    return ours


def run(arguments, limits=""):
    """What `subprocess.run` gives for `python -m opcheck ARGUMENTS`. `limits` is as for `confined.py`."""
    server = _server("workers" if arguments[:1] and arguments[0] in WORKER_COMMANDS else "jobs")
    request = {"arguments": arguments, "folder": os.getcwd(), "variables": dict(os.environ), "limits": limits}
    pipes = [os.pipe(), os.pipe()]
    socket.send_fds(server, [json.dumps(request).encode()], [write_end for _, write_end in pipes])
    for _, write_end in pipes:
        os.close(write_end)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        output, errors = pool.map(_read_all, [read_end for read_end, _ in pipes])
    return subprocess.CompletedProcess(arguments, int(server.recv(16)), output, errors)


def _read_all(descriptor):
    with open(descriptor) as pipe:
        return pipe.read()
