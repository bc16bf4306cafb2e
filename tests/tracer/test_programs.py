"""Whole programs, in a child process."""

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
import torch
from helpers import TESTS, opcheck, opcheck_json, statuses, write

STRAY = 'import torch\ntorch.ones(2, dtype=torch.float64, device="cuda").expm1()\n'
WORKERS = """
import concurrent.futures, sys, torch

class Data(torch.utils.data.Dataset):
    def __len__(self):
        return 6

    def __getitem__(self, index):
        return torch.ones(2).erf()

if __name__ == "__main__":
    torch.ones(2).tan()
    for batch in torch.utils.data.DataLoader(Data(), num_workers=2, multiprocessing_context=sys.argv[1]):
        pass
    concurrent.futures.ThreadPoolExecutor().submit(torch.sinh, batch).result()
"""


@pytest.mark.every_torch
@pytest.mark.parametrize("kind", ["cuda", "npu"])
def test_scripts_for_an_absent_card_run_unmodified(kind, no_card):
    done = opcheck("gate", TESTS / "tracer" / "programs" / f"{kind}_idioms.py", "--target", kind, "--format", "json")
    assert "all idioms ran" in done.stderr
    assert json.loads(done.stdout)["checked"] > (20 if torch.__version__ >= "2.3" else 15)  # no GradScaler before


@pytest.mark.parametrize(("backend", "device"), [("nccl", "cuda"), pytest.param("hccl", "npu", marks=pytest.mark.slow)])
def test_one_rank_of_a_distributed_job_runs(backend, device, no_card, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    opcheck("trace", TESTS / "tracer" / "programs" / "one_rank.py", "--output", "t.json", "--", backend, device)
    calls = json.loads(Path("t.json").read_text())["calls"]
    assert {(call["phase"], call["count"]) for call in calls if call["op"] == "nn.functional.gelu"} == {
        ("forward", 3),
        ("backward", 3),
    }


@pytest.mark.slow
def test_tracing_changes_no_operator_s_outcome(no_card):
    command = [sys.executable, TESTS / "tracer" / "programs" / "every_operator.py", "t.json"]
    assert subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout == ""
    replayed = Counter(statuses(opcheck_json("run", "--trace", "t.json", "--device", "cpu", "--no-compare")).values())
    assert replayed.total() > 1000 and replayed["unknown"] < 0.1 * replayed.total()


@pytest.mark.parametrize("method", ["fork", pytest.param("spawn", marks=pytest.mark.slow)])
def test_workers_are_traced(method):
    opcheck("trace", write("m.py", WORKERS), "--output", "t.json", "--", method)
    trace = json.loads(Path("t.json").read_text())
    counts = {call["op"]: (call["count"], call["user"]["line"]) for call in trace["calls"]}
    assert (counts["erf"], counts["tan"], counts["sinh"]) == ((6, 9), (1, 12), (1, 15))


def test_a_script_runs_as_python_would_run_it():
    write("src/helper.py", STRAY)
    write(
        "src/m.py", "import sys, helper\nassert __name__ == '__main__' and sys.argv == ['src/m.py', '--target', 'x']\n"
    )
    (finding,) = opcheck_json("gate", "src/m.py", "--target", "npu", "--", "--target", "x", code=1)["findings"]
    assert (finding["file"], finding["line"]) == ("src/helper.py", 2)


def test_a_test_suite_is_gated():
    write("test_it.py", "def test_it():\n    " + STRAY.replace("\n", "\n    "))
    (finding,) = opcheck_json("gate", "-m", "pytest", "--target", "npu", "--", "-q", "test_it.py", code=1)["findings"]
    assert (finding["file"], finding["line"], finding["test"]) == ("test_it.py", 3, "test_it.py::test_it")


@pytest.mark.parametrize(
    ("ending", "cause"),
    [("1 / 0", "failed with ZeroDivisionError"), ("exit(3)", "code 3"), ("import os; os.abort()", "SIGABRT")],
)
def test_a_program_that_fails_exits_2_and_keeps_what_was_found(ending, cause):
    verdict = opcheck_json("gate", write("m.py", STRAY + ending), "--target", "npu", code=2)
    assert [finding["op"] for finding in verdict["findings"]] == ["expm1"]
    assert cause in verdict["errors"][0]


@pytest.mark.cold
@pytest.mark.parametrize(("limit", "move"), [(("--max-calls", 50), ""), (("--max-seconds", 0.5), ".cuda()")])
def test_a_long_run_can_be_stopped(limit, move):
    script = write("m.py", f"import torch\nx = torch.ones(2){move}\nwhile True:\n    x.sin()\n")
    assert "was stopped after" in opcheck_json("gate", script, "--target", "npu", *limit)["notes"][bool(not move)]


def test_a_trace_has_no_path_of_this_machine(tmp_path):
    opcheck("trace", write(tmp_path / "m.py", "import torch\ntorch.nn.Linear(2, 2)(torch.ones(2))\n"), "-o", "t.json")
    assert '"/' not in Path("t.json").read_text()


def test_a_program_that_never_starts_keeps_the_old_trace():
    write("t.json", "old")
    assert "SyntaxError" in opcheck("trace", write("m.py", "def"), "--output", "t.json", code=2).stderr
    assert Path("t.json").read_text() == "old"


def test_a_replayed_call_that_fails_on_the_cpu_is_unknown():
    opcheck("trace", write("m.py", "import torch\ntorch.ones(2, 3).sin() @ torch.ones(3, 4)\n"), "--output", "t.json")
    write("t.json", Path("t.json").read_text().replace('"tensor": [3, 4]', '"tensor": [5, 4]'))
    found = statuses(opcheck_json("run", "--trace", "t.json", "--device", "cpu"))
    assert (found["matmul", "float32"], found["sin", "float32"]) == ("unknown", "supported")
