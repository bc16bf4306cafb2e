import functools
import json
import os
import shutil
import subprocess

import pytest
from helpers import COMMAND, CONFINED, TESTS, opcheck, write
from rehearsal.programs.confined import USER
from rehearsal.servers import WebServer


@functools.cache
def _allows(*command):
    return subprocess.run(command, capture_output=True, cwd="/").returncode == 0


class Machine:
    """Runs the gate in the current folder, as one kind of user and under one way of rehearsing."""

    def __init__(self, limits, top):
        self.limits, self.top = limits, top
        self.home, self.temporary = top / "home", top / "temporary"
        self.intercepts = "no-mounts" in limits
        self.is_root = "user" not in limits

    def prefix(self):
        if not self.is_root and os.geteuid() == 0:
            for folder in (folder for folder in self.top.parents if folder.name.startswith(("pytest-", "popen-"))):
                folder.chmod(0o711)  # or `confined.py` would mount over it, and /tmp could then get no overlay
            subprocess.run(["chown", "-hR", f"{USER}:{USER}", self.top], check=True)
        return [*CONFINED, self.limits]

    def command(self, *words):
        return [*self.prefix(), *COMMAND, "gate", "--target", "cuda", "--format", "json", *map(str, words)]

    def attempt(self, attempts, *options):
        """The verdict on a job that tries each line of Python, and {line: "done", or the name of its error}."""
        script = shutil.copy(TESTS / "rehearsal" / "programs" / "attempts.py", ".")
        verdict, output = self.gate(script, *options, "--", write("attempts.txt", "\n".join(attempts)))
        return verdict, json.loads(next(line for line in output.splitlines() if line.startswith("{")))

    def run(self, *words, code):
        """The printed verdict, as one line."""
        self.prefix()
        return " ".join(opcheck("gate", "--target", "910B", *words, code=code, limits=self.limits).stdout.split())

    def gate(self, *words, fails=False):
        """The verdict and the job's output. Few of these jobs use torch, so the exit code is not looked at."""
        self.prefix()
        done = opcheck("gate", "--target", "cuda", "--format", "json", *words, code=None, limits=self.limits)
        assert done.stdout, done.stderr
        verdict = json.loads(done.stdout)
        assert fails == any("nothing was checked" not in error for error in verdict["errors"]), done.stderr
        return verdict, done.stderr


# The default tests have each way and each kind of user once. The slow ones have the other two pairs.
MORE_MACHINES = [pytest.param(limits, marks=pytest.mark.slow) for limits in ("user", "root,no-mounts")]
if os.geteuid():
    MORE_MACHINES = ["user"]


@pytest.fixture(params=["root", "user,no-mounts", *MORE_MACHINES])
def machine(request, tmp_path, monkeypatch):
    limits, is_root = request.param, os.geteuid() == 0
    if "root" in limits and not is_root:
        pytest.skip("it needs root")
    if "user" in limits and is_root and not _allows("unshare", "--mount", "true"):
        pytest.skip("root cannot show Python to another user here")
    namespaces = ("--mount",) if "root" in limits else ("--user", "--map-root-user", "--mount")
    if "no-mounts" not in limits and not _allows(*CONFINED, limits, "unshare", *namespaces, "true"):
        pytest.skip("this machine allows no mounts")
    machine = Machine(limits, tmp_path)
    for folder in (machine.home, machine.temporary, tmp_path / "project"):
        folder.mkdir()
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setenv("HOME", str(machine.home))
    monkeypatch.setenv("TMPDIR", str(machine.temporary))
    for name in ("XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE", "TORCH_HOME", "MODELSCOPE_CACHE", "HF_HUB_OFFLINE"):
        monkeypatch.delenv(name, raising=False)
    for name in [name for name in os.environ if name.lower().endswith("_proxy") or name.startswith("ASCEND_")]:
        monkeypatch.delenv(name)
    return machine


@pytest.fixture
def web():
    with WebServer() as server:
        yield server
