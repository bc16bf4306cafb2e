import functools
import json
import os
import subprocess
import sys

import pytest
from helpers import COMMAND, TESTS
from rehearsal.programs.confined import USER

CONFINED = [sys.executable, str(TESTS / "rehearsal" / "programs" / "confined.py")]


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
            subprocess.run(["chown", "-hR", f"{USER}:{USER}", self.top], check=True)
        return [*CONFINED, self.limits]

    def command(self, *words):
        return [*self.prefix(), *COMMAND, "gate", "--target", "cuda", "--format", "json", *map(str, words)]

    def gate(self, *words):
        """The verdict and the job's output. Few of these jobs use torch, so the exit code is not looked at."""
        done = subprocess.run(self.command(*words), capture_output=True, text=True, timeout=600)
        assert done.stdout, done.stderr
        verdict = json.loads(done.stdout)
        assert not [error for error in verdict["errors"] if "nothing was checked" not in error], done.stderr
        return verdict, done.stderr


@pytest.fixture(params=["root", "user", "root,no-mounts", "user,no-mounts"])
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
    for name in ("XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE", "TORCH_HOME"):
        monkeypatch.delenv(name, raising=False)
    return machine
