"""Jobs as they are really launched: commands, shells, notebooks, several ranks, and signals."""

import importlib.util
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import torch
from helpers import COMMAND, TESTS, opcheck, opcheck_json, write

from opcheck.gate import processes

REFUSED = 'import torch\ntorch.ones(2, dtype=torch.float64, device="cuda").expm1()\n'
STARTER = """import os, subprocess, sys
assert sys.users_own_sitecustomize_ran and "torch" not in sys.modules
subprocess.run([sys.executable, "../a.py"], env={}, cwd="elsewhere", check=True)
os.waitpid(os.posix_spawn(sys.executable, [sys.executable, "b.py"], {}), 0)
os.execv(sys.executable, [sys.executable, "c.py"])
"""
DATA_PARALLEL = """import torch, torch.distributed as dist
dist.init_process_group("nccl")
torch.cuda.set_device(rank := dist.get_rank())
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1).cuda(), device_ids=[rank])
model(torch.full((1, 1), 2.0 * rank, device="cuda")).sum().backward()
assert model.module.weight.grad.item() == 1
torch.optim.AdamW(model.parameters()).step(), dist.barrier()
dist.all_reduce(torch.ones(1, dtype=torch.float64, device="cuda"))
dist.all_reduce(torch.ones(1, dtype=torch.int32, device="cuda"), op=dist.ReduceOp.BOR)
"""
STAYS = """import os, subprocess, sys, time
child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"], start_new_session=True)
print(os.getpid(), child.pid, flush=True)
time.sleep(float(sys.argv[1]))
"""


def places(verdict):
    return {(f["file"], f["line"]) for f in verdict["findings"] if f["blocking"]}


def test_every_python_process_beneath_a_shell_is_traced(monkeypatch, tmp_path):
    for name in ("a.py", "b.py", "c.py"):
        write(name, REFUSED)
    write("elsewhere/sitecustomize.py", "import sys\nsys.users_own_sitecustomize_ran = True\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "elsewhere"))
    write("job.sh", f"set -e\n{sys.executable} {write('starter.py', STARTER)}\n")
    verdict = opcheck_json("gate", "--target", "npu", "--", "bash", "job.sh", code=1)
    assert places(verdict) == {("a.py", 2), ("b.py", 2), ("c.py", 2)}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--", "true"], "started no Python process"),
        (["--", "no-such-command"], "there is no such file or command"),
        (["--model", "x", "m.py"], "either a model or a program"),
        (["m.py", "--dtype", "half"], "--dtype is for --model"),
        (["m.py", "--memory", "64"], "give a number and a unit"),
        (["bad.ipynb"], "is not a Jupyter notebook"),
    ],
)
def test_a_job_that_cannot_be_traced_says_why(words, cause):
    write("m.py", ""), write("bad.ipynb", "{}")
    done = opcheck("gate", "--target", "npu", *words, code=2)
    assert cause in " ".join((done.stdout + done.stderr).split())


@pytest.mark.skipif(not importlib.util.find_spec("IPython"), reason="it needs IPython")
def test_a_notebook_runs_with_its_magics_and_a_finding_gives_its_cell():
    sources = [
        "%env WIDE=float64\nimport os, torch\n!true\n"
        "x = torch.ones(2, dtype=getattr(torch, os.environ['WIDE'])).cuda()",
        "\n\nx.sin()\nx.expm1()",
        "%%time\nx.sin()\nx.repeat_interleave(2)",
    ]
    cells = [{"cell_type": "markdown", "source": "# A title"}, *({"cell_type": "code", "source": s} for s in sources)]
    write("notebooks/demo.ipynb", json.dumps({"cells": cells, "nbformat": 4}))
    findings = opcheck_json("gate", "notebooks/demo.ipynb", "--target", "npu", code=1)["findings"]
    assert [(f["file"], f["cell"], f["line"]) for f in findings] == [
        ("notebooks/demo.ipynb", 3, 4),
        ("notebooks/demo.ipynb", 4, 3),
    ]


@pytest.mark.skipif(torch.__version__ < "2.6", reason="it needs FSDP2")
@pytest.mark.slow
@pytest.mark.parametrize("ranks", [pytest.param(2, marks=pytest.mark.every_torch), pytest.param(8, id="ranks8")])
def test_each_way_to_use_several_cards_runs_and_a_fault_is_one_finding(ranks, no_card):
    script = Path(shutil.copy(TESTS / "gate" / "programs" / "ranks.py", "."))
    command = ("torchrun", "--standalone", "--local-addr=127.0.0.1", f"--nproc_per_node={ranks}", script)
    verdict = opcheck_json("gate", "--target", "npu", "--", *command, code=1)
    planted = {at for at, line in enumerate(script.read_text().splitlines(), 1) if line.endswith("# planted")}
    assert places(verdict) == {("ranks.py", line) for line in planted}
    counts = {(f["op"], f["kind"]): f["count"] for f in verdict["findings"] if f["blocking"]}
    assert counts == {
        ("lerp_", "operator"): ranks,
        ("distributed.all_reduce", "operator"): ranks,
        ("distributed.all_reduce", "limit"): ranks,
        ("expm1", "operator"): 1,
    }


@pytest.mark.every_torch
@pytest.mark.slow
def test_two_ranks_share_their_gradients(no_card):
    script = write("ddp.py", DATA_PARALLEL)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = ("torchrun", "--master_addr=127.0.0.1", f"--master_port={port}", "--nproc_per_node=2", script)
    assert places(opcheck_json("gate", "--target", "npu", "--", *command, code=1)) == {("ddp.py", 8), ("ddp.py", 9)}


@pytest.mark.parametrize("sent", [signal.SIGHUP, signal.SIGTERM, signal.SIGINT, None])
def test_no_process_and_no_folder_is_left(sent, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    command = [*COMMAND, "gate", "--target", "npu", write("m.py", STAYS), "--", "600" if sent else "0"]
    gate = subprocess.Popen(
        command,
        env={**os.environ, "TMPDIR": str(temporary)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: sent and signal.signal(sent, signal.SIG_DFL),  # as under a terminal
    )
    started = list(map(int, gate.stderr.readline().split()))
    if sent:
        gate.send_signal(sent)
    assert gate.wait(60) == {signal.SIGHUP: 129, signal.SIGTERM: 143}.get(sent, 2)
    assert len(started) == 2 and not any(map(psutil.pid_exists, started))
    assert list(temporary.iterdir()) == []


@pytest.mark.skipif(sys.platform != "linux", reason="processes are read from /proc")
def test_a_look_reads_only_the_processes_that_it_is_given():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as old:
        older = processes.on_this_machine()
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as new:
            assert {old.pid, new.pid} <= set(processes.descendants())
            assert processes.descendants(processes.on_this_machine() - older) == [new.pid]
