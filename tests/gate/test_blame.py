"""Whose fault a failure is, and valid programs that must run and be charged to the right line."""

import json
import os
import resource
import subprocess
import time
from pathlib import Path

import pytest
import torch
from helpers import COMMAND, alarms, gated, opcheck, opcheck_json, traced, write

import opcheck as api
from opcheck.tracer.card import placement

START = 'import torch\nfrom torch import nn\nx = torch.ones(2, 2, device="cuda") + 1\n'
WIDE = 'w = torch.ones(2, 2, dtype=torch.float64, device="cuda", requires_grad=True)\n'
VALID = {
    "a lazy module": """layer = nn.Sequential(nn.LazyLinear(3), nn.LazyBatchNorm1d()).cuda()
layer(x).sum().backward()
assert layer[0].weight.is_cuda and layer[1].running_mean.is_cuda""",
    "a subclass": """class Boxes(torch.Tensor): pass
boxes = Boxes([1.0, 2.0])
assert type(moved := boxes.cuda() + x) is Boxes and moved.is_cuda and not boxes.is_cuda""",
    "a subclass that allows only its own calls": """class Strict(torch.Tensor):
    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        assert function is torch.sin, function
        with torch._C.DisableTorchFunctionSubclass():
            return function(*args)
assert torch.sin(x.as_subclass(Strict)).is_cuda""",
    "a causal bias": """from torch.nn.attention.bias import causal_lower_right
q, k = x[None, None], x.repeat(2, 1)[None, None]
assert nn.functional.scaled_dot_product_attention(q, k, k, attn_mask=causal_lower_right(2, 4)).is_cuda""",
    "export": """class Net(nn.Linear):
    def forward(self, t): return super().forward(t) + torch.arange(2, device=t.device) + torch.ones(2).cuda()
assert (torch.export.export(Net(2, 2).cuda(), (x,)).module()(x) + x).is_cuda""",
    "a branch": "torch.cond(x.sum() > 0, lambda t: t + torch.ones(2, device=t.device), lambda t: t.clone(), (x,))",
    "a checkpoint": """from torch.utils.checkpoint import checkpoint
checkpoint(nn.Linear(2, 2).cuda(), x.requires_grad_(), use_reentrant=False).sum().backward()""",
    "a wrapper on a method": """real, calls = torch.Tensor.type, []
torch.Tensor.type = lambda tensor: calls.append(1) or real(tensor)
try:
    assert x.type() == "torch.cuda.FloatTensor" and calls == [1]
finally:
    del torch.Tensor.type""",
    "an error that the program expects": """for wrong in ("x.size(5)", "x.view(3)", "x.to('no')", "torch.load('no')"):
    try: eval(wrong)
    except (IndexError, RuntimeError, OSError): pass""",
}
NEEDS = {"a causal bias": "2.3", "export": "2.6", "a branch": "2.6"}
pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize("case", VALID)
def test_a_valid_program_runs_with_no_finding(case):
    if torch.__version__ < NEEDS.get(case, "2"):
        pytest.skip("this torch lacks it")
    verdict = gated(START + VALID[case], "cuda")
    assert (verdict.exit_code, alarms(verdict)) == (0, set())
    assert [note for note in verdict.notes if "raised" in note and "expects" not in case] == []


@pytest.mark.parametrize(
    ("code", "line"),
    [
        ("(g,) = torch.autograd.grad(w.mm(w).sum(), w, create_graph=True)\n(-g).sum().backward()", 5),
        ("@torch.jit.script\ndef product(t):\n    return t.mm(t)\ny = product(w)\ny.sum().backward()", 8),
        ("h = w.cpu()\nh.mm(h).cuda().sum().backward()", None),
    ],
)
def test_a_gradient_is_charged_to_its_own_operator(code, line):
    calls = traced(START + WIDE + code, "cuda").calls
    products = {(call.op, call.user.line, call.gradient) for call in calls if ("mm", "float64") in call.kernels}
    assert products == ({("mm", line, False), ("mm", line, True)} if line else set())


def test_a_generated_file_is_never_the_user_s_line():
    code = f"""{START}{WIDE}import runpy, tempfile
for path in (tempfile.mktemp(".py"), "beside.py"):
    open(path, "w").write("def step(t):\\n    return t @ t\\n")
    runpy.run_path(path)["step"](w)
"""
    findings = opcheck_json("gate", write("m.py", code), "--target", "npu", code=1)["findings"]
    assert {(f["file"], f["line"], f["library"]["file"]) for f in findings} == {("m.py", 8, "<generated>")}


def test_a_cell_in_jupyter_is_the_user_s_although_it_has_no_file():
    with api.tracing("npu") as recording:
        exec(compile(START, "/tmp/ipykernel_1/2.py", "exec"), {})
    assert {(Path(call.user.file).name, call.library) for call in recording.trace.calls} == {("2.py", None)}


def test_code_that_a_job_copies_or_that_has_a_future_date_is_still_the_user_s():
    write("src/model.py", f"{START}{WIDE}w @ w"), write("src/train.py", "import model")
    write("job.sh", "cp -r src copy && python copy/train.py && python src/train.py")
    os.utime("src/model.py", (time.time() + 9999,) * 2)
    findings = opcheck_json("gate", "job.sh", "--target", "npu", code=1)["findings"]
    assert {f["file"] for f in findings} == {"copy/model.py", "src/model.py"}


def test_an_error_s_message_is_in_the_verdict_and_never_in_a_trace():
    write("m.py", START + "raise KeyError('patient 17')")
    assert opcheck_json("gate", "m.py", "-t", "npu", code=2)["errors"] == [
        "the program failed with KeyError at m.py:4: 'patient 17'"
    ]
    opcheck("trace", "m.py", "--output", "t.json", code=2)
    assert "KeyError" in (text := Path("t.json").read_text()) and "patient" not in text


def test_the_spawned_rank_that_fails_is_named():
    code = "import torch\ndef work(rank):\n    [1][rank]\n"
    code += "if __name__ == '__main__':\n    torch.multiprocessing.spawn(work, nprocs=2)"
    (error,) = opcheck_json("gate", write("m.py", code), "--target", "npu", code=2)["errors"]
    assert error == "rank 1 failed with IndexError at m.py:3: list index out of range"


@pytest.mark.parametrize("planted", [lambda *_: 1 / 0, lambda *_: torch.nn.Linear(1, 1).no_such_thing])
def test_a_fault_of_opcheck_s_is_said_to_be_one_even_if_the_program_catches_it(planted, monkeypatch):
    source = compile("lambda *_: planted()", placement.__file__, "eval")
    code = planted.__code__.replace(co_filename=placement.__file__)
    monkeypatch.setattr(placement, "place_results", eval(source, {"planted": type(planted)(code, globals())}))
    verdict = gated("import torch\ntry:\n    torch.ones(2, device='cuda') + 1\nexcept Exception:\n    pass")
    assert verdict.exit_code == 2
    assert "opcheck's emulation failed at script_0.py:3, and the program caught the error" in verdict.errors[0]


def test_a_part_that_is_not_emulated_cannot_be_swallowed_into_a_pass():
    code = START + "import torch_npu\ntry:\n    torch_npu.contrib.module.ChannelShuffle(2)\nexcept Exception:\n    pass"
    assert "ChannelShuffle exists on an NPU, but opcheck does not emulate it" in gated(code).errors[0]


@pytest.mark.parametrize(
    ("code", "op", "line"),
    [
        ('assert x.type() == "torch.cuda.FloatTensor"', "cuda.required", 4),
        ('if x.device.type == "cuda":\n    pass\nelse:\n    raise TypeError(x.type())', "cuda.required", 7),
        ("import torch_npu\ntorch.npu.no_such_function()", "torch.npu.no_such_function", 5),
    ],
)
def test_what_the_target_lacks_is_a_finding_and_no_bare_traceback(code, op, line):
    verdict = opcheck_json("gate", write("m.py", START + code), "--target", "npu", code=1)
    assert (op, line) in {(f["op"], f["line"]) for f in verdict["findings"] if f["blocking"]}
    has_stopped = any("what it would do later was not traced" in note for note in verdict["notes"])
    assert has_stopped is bool(verdict["failure"]) and not verdict["errors"]


def test_an_assertion_about_something_else_is_the_program_s_own_failure():
    verdict = opcheck_json("gate", write("m.py", START + "assert x.cpu().is_cuda"), "--target", "npu", code=2)
    assert verdict["findings"] == [] and verdict["errors"] == ["the program failed with AssertionError at m.py:4"]


def test_a_full_disk_is_opcheck_s_failure_and_not_the_program_s():
    code = START + "x.sin()\n" * 200 + "print('the program has ended')"
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))  # noqa: E731
    command = [*COMMAND, "gate", write("m.py", code), "--target", "npu", "--format", "json"]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=limit)
    assert done.returncode == 2 and "the program has ended" in done.stderr
    assert json.loads(done.stdout)["errors"][0].startswith("opcheck could not write its own records")


def test_torch_that_a_library_first_imports_in_a_thread_traces_the_main_thread_too(monkeypatch, tmp_path):
    loader = (
        "import threading\nthread = threading.Thread(target=lambda: __import__('torch'))\nthread.start(), thread.join()"
    )
    write("site-packages/loader.py", loader)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site-packages"))
    verdict = opcheck_json("gate", write("m.py", f"import loader\n{START}{WIDE}w @ w"), "--target", "npu", code=1)
    assert [f["line"] for f in verdict["findings"]] == [6]


def test_a_library_s_unguarded_use_blocks_and_its_guarded_one_does_not(monkeypatch, tmp_path):
    library = """import torch
def major():
    return torch.cuda.get_device_capability()[0]
def careful():
    try:
        return major()
    except Exception:
        return 0
"""
    write("site-packages/capable.py", library)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site-packages"))
    code = START + "import capable\nassert capable.careful() == 0\ncapable.major()\n"
    (finding,) = opcheck_json("gate", write("m.py", code), "--target", "npu", code=1)["findings"]
    assert (finding["line"], finding["library"]["file"]) == (code.count("\n"), "capable.py")


@pytest.mark.parametrize(("test", "needs_transfer"), [("True", True), ("torch.cuda.is_available()", False)])
def test_a_library_that_uses_cuda_without_asking_needs_transfer_to_npu(test, needs_transfer, monkeypatch, tmp_path):
    name = f"team_{needs_transfer}"
    write(
        f"site-packages/{name}.py",
        f"import torch\nif {test}:\n    torch.cuda.synchronize()\ntorch.ones(2, device=0) + 1",
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site-packages"))
    verdict = opcheck_json("gate", write("m.py", f"import {name}"), "--target", "npu")
    assert ["transfer_to_npu" in step["says"] for step in verdict["checklist"]] == [True] * needs_transfer


@pytest.mark.parametrize(
    ("lines", "blamed"),
    [
        ("def major():\n    return torch.cuda.get_device_capability()\nkept = major()\nnewer = kept >= (8, 0)", True),
        ("print(torch.version.cuda)\nmine = {}.get(0)\nmine + 1", False),
    ],
)
def test_a_none_is_blamed_only_where_it_has_come_from_the_target(lines, blamed):
    code = START + lines
    verdict = opcheck_json("gate", write("m.py", code), "--target", "npu", code=1 if blamed else 2)
    assert [finding["line"] for finding in verdict["findings"]] == [code.count("\n") + 1] * blamed


@pytest.mark.parametrize(("other", "code"), [("True", 1), ("False", 2)])
def test_a_test_that_the_target_fails_is_a_finding_and_any_other_is_an_error(other, code):
    write(f"test_{code}.py", f"{START}def test_a():\n    torch.version.cuda.split()\ndef test_b():\n    assert {other}")
    verdict = opcheck_json("gate", "--target", "npu", "-m", "pytest", code=code)
    assert [finding["op"] for finding in verdict["findings"]] == ["torch.version.cuda"]
