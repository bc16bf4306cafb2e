"""Faults planted in real workers."""

import json
import random
import signal
import subprocess
from pathlib import Path

import psutil
import pytest
from helpers import COMMAND, has_ended, opcheck, opcheck_json, statuses, wait_until, write

FAULTS = """
import ctypes, os, time, torch

def segfault(x):
    return ctypes.string_at(0) if x.dtype == torch.int32 else x

def abort(x):
    return os.abort() if x.dtype == torch.int32 else x

def hang(x):
    if x.dtype == torch.int32:
        open("hanging", "w").close()
        ctypes.PyDLL(None).sleep(3600)  # with the GIL held, as a kernel may
    return x

def noisy(x):
    print("{not an answer}", flush=True)
    return x

def slow(x):
    with open("calls", "a") as log:
        log.write(".")
    time.sleep(0.02)
    return x + x
"""


def matrix(*functions, dtypes=("int8", "int32", "int64")):
    write("faults.py", FAULTS)
    declared = {
        name: {"call": f"faults.{name.rstrip('0123456789')}", "cases": [{"args": [{"tensor": [3]}]}]}
        for name in functions
    }
    return write("m.yaml", json.dumps({"declare": declared, "dtypes": list(dtypes), "devices": "cpu"}))


def start(*arguments):
    return subprocess.Popen(
        [*COMMAND, *map(str, arguments)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # as under a terminal
    )


def test_a_fault_costs_one_cell():
    report = opcheck_json("run", "--matrix", matrix("segfault", "abort", "hang", "noisy"), "--timeout", 3, "--jobs", 2)
    found = statuses(report)
    assert len(found) == 12
    assert {cell: status for cell, status in found.items() if status != "supported"} == {
        ("segfault", "int32"): "crash",
        ("abort", "int32"): "crash",
        ("hang", "int32"): "timeout",
    }
    cell = report["targets"][0]["ops"]["segfault"]["int32"]
    assert "SIGSEGV" in cell["detail"] and cell["call"] == "segfault(int32[3])"


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_worker_outlives_its_parent(how):
    parent = start("run", "--matrix", matrix("hang"))
    wait_until(Path("hanging").exists)
    workers = psutil.Process(parent.pid).children(recursive=True)
    assert workers
    parent.send_signal(how)
    assert b"Traceback" not in parent.communicate()[1]

    wait_until(lambda: all(map(has_ended, workers)), 10)


@pytest.mark.slow
def test_a_killed_run_resumes_to_the_same_report():
    command = ("run", "--matrix", matrix(*(f"slow{index}" for index in range(30))), "--output", "r.json")
    journal, lines = Path("r.json.resume"), random.Random(0).randint(10, 60)
    parent = start(*command)
    wait_until(lambda: journal.exists() and journal.read_text().count("supported") >= lines)
    parent.kill()
    parent.communicate()
    with journal.open("a") as file:
        file.write('[[0,"slow')  # the kill may cut a line short
    assert "grid or the options have changed" in opcheck(*command, "--resume", "--no-compare", code=2).stderr
    kept = journal.read_text()
    journal.write_text(kept.replace('"torch":"', '"torch":"0', 1))
    assert "environment of cpu has changed" in opcheck(*command, "--resume", code=2).stderr
    journal.write_text(kept)
    Path("calls").unlink()
    opcheck(*command, "--resume")
    assert len(Path("calls").read_text()) <= 90 - lines
    assert not journal.exists()
    assert Path("r.json").read_text() == opcheck(*command[:3], "--format", "json").stdout


@pytest.mark.slow
def test_shards_give_the_cells_of_a_plain_run():
    command = ("run", "--matrix", "casts", "--dtype", "floating", "--device", "cpu")
    for index in (1, 2):
        opcheck(*command, "--shard", f"{index}/2", "--output", f"{index}.json")
    assert opcheck_json("render", "2.json", "1.json") == opcheck_json(*command)
    assert "missing shards: 2/2" in opcheck("render", "1.json").stderr


def test_a_cell_is_not_blamed_for_an_earlier_cell_s_damage():
    spoil, use = "def spoil(x): spoilt.append(1); return x", "def use(x): return os.abort() if spoilt else x"
    write("damage.py", f"import os\nspoilt = []\n{spoil}\n{use}")
    cases = "cases: [{args: [{tensor: [3]}]}]"
    write("m.yaml", f"declare:\n  first: {{call: damage.spoil, {cases}}}\n  second: {{call: damage.use, {cases}}}")
    found = statuses(opcheck_json("run", "--matrix", "m.yaml", "--dtype", "int32", "--device", "cpu", "--jobs", 1))
    assert found == {("first", "int32"): "supported", ("second", "int32"): "supported"}


def test_resume_probes_again_what_has_been_edited():
    write("helper.py", "def work(x): raise RuntimeError('not implemented for DT_INT8')")
    write("own.py", "def first(x):\n    import helper\n    return helper.work(x)")
    declared = json.loads(matrix("hang").read_text())
    declared["declare"] = {"first": {**declared["declare"]["hang"], "call": "own.first"}, **declared["declare"]}
    command = ("run", "--matrix", write("m.yaml", json.dumps(declared)), "--jobs", 1, "--output", "r.json")
    parent = start(*command)
    wait_until(lambda: Path("hanging").exists() and '"hang","int8"' in Path("r.json.resume").read_text())
    parent.kill()
    parent.communicate()
    assert '"unsupported"' in Path("r.json.resume").read_text()
    write("helper.py", "def work(x): return x")
    assert "helper.py has been edited" in opcheck(*command, "--resume", "--timeout", 2).stderr
    assert statuses(json.loads(Path("r.json").read_text()))["first", "int8"] == "supported"


def test_a_module_that_kills_its_worker_as_it_loads_gives_unknown():
    write("bad.py", "import os\nos.abort()")
    write("m.yaml", "declare: {bad.f: [args: [{tensor: [3]}]]}")
    report = opcheck_json("run", "--matrix", "m.yaml", "--dtype", "int32", "--device", "cpu")
    assert "while loading the operator" in report["targets"][0]["ops"]["bad.f"]["int32"]["detail"]
    assert set(statuses(report).values()) == {"unknown"}
