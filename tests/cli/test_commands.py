import contextlib
import os
import pty
import subprocess
from pathlib import Path

import pytest
from helpers import COMMAND, SAMPLES, call, opcheck, opcheck_json, trace, write


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("run", "nothing was named to probe"),
        ("run --op arrange", "did you mean 'arange'"),
        ("run --op abs --dtype flaot", "did you mean 'float'"),
        ("run --op abs --device cdua", "did you mean 'cuda'"),
        ("run --matrix basic", "did you mean 'basics'"),
        ("run --op abs --shard 3/2", "bad shard"),
        ("run --op abs --python nowhere", "no Python interpreter"),
        ("run --op abs --format yaml", "unknown format"),
        ("run --op abs --output r.pdf", "cannot tell a format"),
        ("run --op abs --output nowhere/r.json", "no folder"),
        ("run --op abs --timeout 0", "--timeout"),
        ("render atlas-a22", "did you mean 'atlas-a2'"),
        ("render nowhere.json", "cannot read"),
        ("render npu --status fallbak", "did you mean 'fallback'"),
        ("render npu --check", "need --inject"),
        ("explain ,", "name an operator"),
        ("gate nowhere.py --target npu", "no such file"),
        ("gate m.py", "name a --target"),
        ("gate --target npu", "name a script"),
        ("trace m.py --output m.py", "must not replace a script"),
        ("import opinfo --device npu", "unknown device"),
    ],
)
def test_bad_input_exits_2_with_its_cause(command, cause):
    done = opcheck(*command.split(), code=2)
    assert cause in done.stderr and "Traceback" not in done.stderr and done.stdout == ""


def test_an_input_is_never_overwritten():
    path = write("r.json", (SAMPLES / "report.json").read_text())
    assert "would overwrite" in opcheck("render", path, "--op", "abs", "--output", path, code=2).stderr


@pytest.mark.cold
@pytest.mark.parametrize(
    "command",
    [
        ("--help",),
        ("render", "npu"),
        ("explain", "sdpa"),
        ("diff", "npu", "npu"),
        ("gate", SAMPLES / "trace.json", "-t", "cuda"),
    ],
)
def test_reading_needs_no_torch(command, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(write("blocked/torch.py", "open('imported', 'w')").parent.resolve()))
    assert opcheck(*command).stdout
    assert not Path("imported").exists()


def test_the_listings(no_card):
    cpu, cuda, npu = opcheck_json("devices")["devices"]
    assert cpu["found"] and cpu["environment"]["torch"]
    assert not cuda["found"] and cuda["reason"] and npu["advice"]
    half = next(row for row in opcheck_json("dtypes")["dtypes"] if row["dtype"] == "float16")
    assert (half["legacy"], half["bytes"], half["max"]) == ("torch.HalfTensor", 2, 65504)
    assert half["held"] == {"cpu": True, "cuda": None, "npu": None}
    first, *fused = (row["operator"] for row in opcheck_json("ops", "GELU")["ops"])
    assert first == "nn.functional.gelu" and "npu::npu_gelu" in fused and all("npu::" in name for name in fused)


def test_shell_completion(monkeypatch):
    monkeypatch.setenv("_OPCHECK_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", "opcheck run --op aran")
    monkeypatch.setenv("COMP_CWORD", "3")
    assert opcheck().stdout.split() == ["arange"]


@pytest.mark.slow
def test_a_terminal_gets_a_progress_bar(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    ours, theirs = pty.openpty()
    command = [*COMMAND, "run", "--matrix", "basics", "--dtype", "float32", "--device", "cpu"]
    shown = b""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=theirs) as process:
        os.close(theirs)
        with contextlib.suppress(OSError):  # how Linux says that the terminal has closed
            while chunk := os.read(ours, 65536):
                shown += chunk
    os.close(ours)
    assert process.returncode == 0 and "━".encode() in shown


def test_settings_come_from_the_nearest_pyproject(monkeypatch):
    write("w.yaml", "- {op: expm1, dtype: float64, reason: known}")
    settings = '[tool.opcheck]\r\ntargets = "npu"\r\nfail_on = ["unsupported", "fallback"]\r\nwaivers = "w.yaml"\r\n'
    write("pyproject.toml", f'\ufeff{settings}[tool.opcheck.gate]\r\nformat = "github"\r\n')
    monkeypatch.chdir(write("src/m.py", "").parent)
    trace(call("expm1", "float64"), call("linalg.det")).save("t.json")
    assert opcheck("gate", "t.json", code=1).stdout.count("::error") == 1
    assert "Nothing blocks" in opcheck("gate", "t.json", "--fail-on", "unsupported").stdout


def test_faulty_settings_are_all_named():
    write("pyproject.toml", '[tool.opcheck]\ntraget = "npu"\nbackward = "yes"\n[tool.opcheck.gaet]\n')
    error = opcheck("render", "npu", code=2).stderr
    assert all(
        part in error for part in ("3 faults", "did you mean 'target'", "Expected `bool`", "did you mean 'gate'")
    )
