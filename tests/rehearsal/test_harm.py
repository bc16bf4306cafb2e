"""Real ways in which a traced job once spoiled its user's files, and what `--keep-writes` lets through."""

import importlib.util
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from helpers import COMMAND, opcheck, opcheck_json, snapshot, write

SAVES = """import io, os, pickle, shutil, sys, numpy, torch
model = torch.nn.Linear(1024, 1024).to(sys.argv[1])
weights = model.state_dict()
torch.save(weights, "plain.pt")
with open("with_open.pt", "wb") as file:
    torch.save(weights, file)
torch.save(weights, "atomic.tmp"), os.replace("atomic.tmp", "atomic.pt")
torch.save(weights, buffer := io.BytesIO()), open("buffer.pt", "wb").write(buffer.getvalue())
shutil.copyfile("plain.pt", "best.pt")
pickle.dump(weights, open("pickled.pkl", "wb"))
numpy.save("array.npy", weights["weight"].cpu().numpy())
torch.jit.save(torch.jit.script(model), "script.pt")
assert all(torch.load(name)["weight"].shape == (1024, 1024) for name in ("plain.pt", "atomic.pt", "best.pt"))
model(torch.ones(1024, device=sys.argv[1]))
"""
MORE_SAVES = """import safetensors.torch, torch.distributed.checkpoint
safetensors.torch.save_file(weights, "plain.safetensors"), safetensors.torch.save_model(model, "model.safetensors")
torch.distributed.checkpoint.save(weights, checkpoint_id="sharded")
"""
STUBBED = """import numpy, torch, triton
from flash_attn import flash_attn_func
@triton.jit
def double(x, out): ...
x = torch.ones(4, device="cuda")
double[(1,)](x, out := torch.zeros_like(x))
numpy.save("features.npy", out.cpu().numpy())
q = torch.ones(1, 1, 1, 4, device="cuda", dtype=torch.float16)
torch.save(flash_attn_func(q, q, q), "best.pt")
"""
REPLAYED = """import torch
torch.distributed.init_process_group("nccl", store=torch.distributed.HashStore(), rank=0, world_size=1)
w, graph = torch.zeros(1, device="cuda"), torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    torch.distributed.all_reduce(w.add_(1))
graph.replay()
open("best.pt", "w").write(str(w.item()))
"""
ENDLESS = """import time, torch
with open("best.pt", "wb") as file:
    file.write(b"half"), file.flush(), torch.ones(1, device="cuda") + 1, time.sleep(600)
"""
RESUMES = """import os, torch
device = "cuda" if torch.cuda.is_available() else "cpu"
model = torch.nn.Linear(2, 2).to(device)
if os.path.exists("last.pt"):
    model.load_state_dict(torch.load("last.pt"))
model(torch.ones(2, device=device)), torch.save(model.state_dict(), "last.pt")
print("step", file=open("log.txt", "a"))
"""
TRAINER = """import os, sys, torch
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments
from transformers.trainer_utils import get_last_checkpoint
model = GPT2LMHeadModel(GPT2Config(vocab_size=33000, n_embd=32, n_layer=1, n_head=1, n_positions=8))
data = [{"input_ids": torch.arange(4), "labels": torch.arange(4)}] * 8
options = TrainingArguments("out", max_steps=int(sys.argv[1]), save_steps=1, save_total_limit=2, report_to=[])
last = get_last_checkpoint("out") if os.path.isdir("out") else None
Trainer(model, options, train_dataset=data).train(resume_from_checkpoint=last)
"""
COMPUTES = "import os, torch\ntorch.ones(1, device='cuda') + 1\n"
pytestmark = pytest.mark.usefixtures("no_card")


def run_for_real(*words):
    subprocess.run([sys.executable, *map(str, words)], check=True, capture_output=True)


def files(*folders):
    return {path: facts for path, facts in snapshot(*folders).items() if path.is_file()}


def line_on_writes(done):
    return " ".join(done.stdout.split()).partition("note: the job ")[2].partition(" note:")[0].partition(" atlas")[0]


@pytest.mark.parametrize("keeping", [(), ("--keep-writes",)], ids=["discarded", "kept"])
def test_no_way_of_saving_without_weights_replaces_a_checkpoint(keeping):
    run_for_real(write("save.py", SAVES + (MORE_SAVES if importlib.util.find_spec("safetensors") else "")), "cpu")
    before = files(".")
    verdict = opcheck_json("gate", "save.py", "--target", "npu", "--no-weights", *keeping, "--", "npu")
    assert files(".") == before and {"best.pt", "array.npy", "script.pt", "buffer.pt"} < set(verdict["writes"])


@pytest.mark.parametrize(
    ("code", "options", "exit_code", "cause"),
    [
        (STUBBED, (), 1, "the run had made-up values"),
        (REPLAYED, (), 0, "the run had made-up values"),
        (ENDLESS, ("--max-seconds", "0.1"), 0, "the run was cut short"),
        (f"{COMPUTES}open('best.pt', 'w').write('half'), 1 / 0", (), 2, "the run was cut short"),
    ],
    ids=["stub", "graph", "stopped", "failed"],
)
def test_a_doubtful_run_replaces_nothing_even_if_writes_are_kept(code, options, exit_code, cause):
    write("best.pt", "real"), write("features.npy", "real")
    script = write("train.py", code.replace("\n", "; open('new.log', 'w').write('new')\n", 1))
    done = opcheck("gate", script, "--target", "npu", "--keep-writes", *options, code=exit_code)
    assert [Path(name).read_text() for name in ("best.pt", "features.npy", "new.log")] == ["real", "real", "new"]
    assert f"stayed as before, since {cause}; the rest was kept: new.log" in line_on_writes(done)


def test_a_checkpoint_never_comes_to_name_an_absent_device_and_a_log_is_kept():
    run_for_real(script := write("train.py", RESUMES))
    before = files(".")
    assert line_on_writes(opcheck("gate", script, "-t", "npu")) == "wrote last.pt, log.txt; nothing was kept"
    assert files(".") == before
    verdict = opcheck_json("gate", script, "--target", "npu,cuda", "--keep-writes")
    assert (verdict["writes"], verdict["kept_writes"]) == (["last.pt", "log.txt"], ["log.txt"])
    assert files(".")[Path("last.pt")] == before[Path("last.pt")] and zipfile.is_zipfile("last.pt")
    assert Path("log.txt").read_text() == "step\n" * 2


def test_a_job_that_runs_twice_starts_from_the_same_files_and_is_kept_once():
    code = "import os, torch\nassert not os.path.exists('rows.csv')\nprint('row', file=open('rows.csv', 'a'))\n"
    script = write("a.py", f"{code}assert torch.cuda.is_available()\ntorch.ones(1).cuda() + 1")
    done = opcheck("trace", script, "--target", "npu", "--output", "t.json", "--keep-writes")
    assert "starts again" in done.stderr and "note: the job wrote rows.csv; that was kept" in done.stderr
    assert Path("rows.csv").read_text() == "row\n" and "rows.csv" not in Path("t.json").read_text()


def test_the_report_of_passing_tests_replaces_the_old_one():
    write("report.xml", "old"), write("stale.txt", "")
    write("test_a.py", f"{COMPUTES}def test_a():\n    os.unlink('stale.txt')")
    tests = ("-m", "pytest", "--", "-p", "no:cacheprovider", "--junitxml=report.xml")
    done = opcheck("gate", "--target", "npu", "--keep-writes", *tests)
    assert line_on_writes(done).startswith("wrote report.xml and deleted stale.txt; that was kept")
    assert 'failures="0"' in Path("report.xml").read_text() and not Path("stale.txt").exists()


def test_what_a_real_job_writes_meanwhile_is_not_replaced():
    write("log.txt", "old")
    script = write("m.py", "open('log.txt', 'w').write('rehearsed'), print('ready', flush=True), input()")
    command = [*COMMAND, "gate", script, "--target", "npu", "--keep-writes"]
    with subprocess.Popen(command, stdin=-1, stdout=-1, stderr=-1, text=True) as gate:
        assert gate.stderr.readline() == "ready\n" and Path("log.txt").read_text() == "old"
        write("log.txt", "real")
        assert "something else changed" in " ".join(gate.communicate("\n")[0].split())
    assert Path("log.txt").read_text() == "real"


def test_an_installed_package_keeps_its_bytecode_and_the_project_gets_none(monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    monkeypatch.setenv("PYTHONPATH", os.path.abspath("venv/site-packages"))
    write("venv/site-packages/library.py", ""), write("own.py", "")
    assert opcheck_json("gate", write("m.py", "import library, own"), "--target", "npu", code=2)["writes"] == []
    assert [path.parent.parent.name for path in Path().rglob("*.pyc")] == ["site-packages"]


@pytest.mark.slow
@pytest.mark.skipif(not importlib.util.find_spec("accelerate"), reason="it needs transformers and accelerate")
def test_a_trainer_does_not_rotate_the_real_checkpoints_away():
    run_for_real(script := write("train.py", TRAINER), 2)
    before = snapshot("out")
    for options in ((), ("--no-weights",)):
        verdict = opcheck_json("gate", "--target", "npu", *options, script, "--", 4)
        assert snapshot("out") == before
        assert {f"out/checkpoint-{step}/model.safetensors" for step in (1, 2, 3, 4)} < set(verdict["writes"])
    run_for_real(script, 5)
