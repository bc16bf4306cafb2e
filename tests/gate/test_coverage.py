"""A verdict says how much of the program ran, and reads the rest."""

import json
import random
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import HOSTILE, call, opcheck, opcheck_json, trace, write
from markdown_it import MarkdownIt

from opcheck.core.trace import Coverage, Line, NamedOperator, Trace, UserFunction, read_trace
from opcheck.gate.joining import joined

MODES = """import sys
import torch


def train(x):
    return torch.relu(x)


def evaluate(x):
    import flash_attn
    return torch.istft(torch.stft(x, 16, return_complex=True), 16)


def helper(text):
    "It names torch.relu(x), and calls nothing."
    return text.upper()  # torch.relu(x)


x = torch.ones(64).cuda()
train(x) if sys.argv[1] == "train" else evaluate(x)
"""


def not_reached(verdict):
    return {(finding["op"], finding["line"]) for finding in verdict["findings"] if not finding["reached"]}


def not_run(verdict):
    return [function["name"] for function in verdict["coverage"]["not_run"]]


def test_the_verdict_names_what_did_not_run_and_warns_of_what_stands_there():
    write("other.py", "import torch")
    write("plain.py", "import os")
    outputs = ("--output", "v.json", "--output", "v.html", "--output", "v.md")
    printed = opcheck("gate", write("m.py", MODES), "-t", "910B", *outputs, "--", "train").stdout
    verdict = json.loads(Path("v.json").read_text())
    assert verdict["coverage"] == {
        "functions": 2,
        "ran": 1,
        "files": 1,
        "not_run": [{"name": "evaluate", "file": "m.py", "line": 9}],
        "files_not_loaded": ["other.py"],
    }
    assert not_reached(verdict) == {("flash_attn", 10), ("istft", 11)}
    assert "1 of 2 ran; not `evaluate` (m.py:9); the job never loaded 1 other file" in " ".join(printed.split())
    assert "warning: in code that did not run, the target refuses istft" in printed
    assert "<code>evaluate</code> at <code>m.py:9</code>" in Path("v.html").read_text()
    assert "1 of 2 ran" in Path("v.md").read_text()


def test_code_that_did_not_run_never_blocks_but_a_low_share_does():
    opcheck("trace", write("m.py", MODES), "-t", "910B", "-o", "t.json", "--", "train")
    opcheck("gate", "t.json", "-t", "910B", "--fail-on", "unsupported,unknown", "--fail-under", 50)
    verdict = opcheck_json("gate", "t.json", "-t", "910B", "--fail-under", 50.1, code=1)
    assert [(cause["line"], cause["says"]) for cause in verdict["causes"] if cause["blocking"]] == [
        (9, "only 1 of 2 functions that use torch ran, which is less than 50.1%")
    ]
    assert {finding["evidence"] for finding in verdict["findings"]} == {"documented"}
    assert "needs the coverage" in opcheck("gate", ".", "-t", "910B", "--fail-under", 1, code=2).stdout
    for share in (101, -1, "nan"):
        opcheck("gate", "t.json", "-t", "910B", "--fail-under", share, code=2)


def test_traces_are_joined_with_their_coverage():
    write("m.py", MODES)
    for mode in ("train", "eval"):
        opcheck("trace", "m.py", "-t", "910B", "-o", f"{mode}.json", "--", mode)
    verdict = opcheck_json("gate", "train.json", "eval.json", "-t", "910B", "--fail-under", 100, code=1)
    assert (verdict["coverage"]["ran"], not_run(verdict), not_reached(verdict)) == (2, [], set())
    assert {finding["op"] for finding in verdict["findings"] if finding["blocking"]} == {"flash_attn", "istft"}
    opcheck("trace", "m.py", "-t", "mps", "-o", "mps.json", "--", "train")
    assert "saw npu and mps" in opcheck("gate", "train.json", "mps.json", "-t", "910B", code=2).stderr
    assert "only a program takes" in opcheck("gate", "train.json", "m.py", "-t", "910B", code=2).stderr


def test_no_output_replaces_one_of_the_traces_and_a_name_stays_text():
    function = UserFunction(name=HOSTILE, user=Line(HOSTILE, 1), ran=False, size=1)
    coverage = Coverage(files=(), other_files=(HOSTILE,), functions=(function,), uses=(), operators=())
    for name in ("a.json", "b.json"):
        trace(call("relu"), coverage=coverage).save(name)
    opcheck("gate", "a.json", "b.json", "-t", "910B", "-o", "b.json", code=2)
    printed = opcheck("gate", "a.json", "b.json", "-t", "910B", "-o", "v.html", "-o", "v.md").stdout
    assert "\x1b" not in printed and "\n::error" not in printed
    assert "<script>" not in Path("v.html").read_text()
    assert "<script>" not in MarkdownIt().render(Path("v.md").read_text())


def test_a_failed_run_stays_a_failure_among_joined_traces():
    good = Trace(program="a.py", calls=())
    explained = Trace(program="b.py", failure="it failed", stopped_by=("istft",), calls=())
    unexplained = Trace(program="c.py", failure="it failed", calls=())
    assert joined([good, explained]).stopped_by == ("istft",)
    both = joined([explained, unexplained])
    assert both.stopped_by == () and "c.py" in both.failure


def test_joining_does_not_depend_on_the_order_and_only_adds_to_what_ran():
    draw = random.Random(0)

    def some_trace():
        files = tuple(draw.sample("abc", draw.randint(1, 3)))
        lines = [Line(file, line) for file in files for line in range(1, 4)]
        functions = tuple(UserFunction(name="f", user=line, ran=draw.random() < 0.4, size=1) for line in lines)
        operators = tuple(NamedOperator("istft", function.user) for function in functions if not function.ran)
        others = tuple(set("abc") - set(files))
        return Trace(
            coverage=Coverage(files=files, other_files=others, functions=functions, uses=(), operators=operators),
            calls=(),
        )

    for _ in range(50):
        traces = [some_trace() for _ in range(3)]
        whole = joined(traces).coverage
        ran = {function.user for each in traces for function in each.coverage.functions if function.ran}
        assert {function.user for function in whole.functions if function.ran} == ran
        assert {named.user for named in whole.operators} == {function.user for function in whole.functions} - ran
        assert joined(traces[::-1]).coverage.functions == whole.functions
        assert set(whole.files).isdisjoint(whole.other_files)


LIBRARY = """import functools
import torch
from torch import nn


def logged(function):
    @functools.wraps(function)
    def call(*args):
        return function(*args).detach()
    return call


class Net(nn.Module):
    @logged
    def forward(self, x):
        return x + 1

    @staticmethod
    def export(x):
        return x.cpu()

    @property
    def size(self):
        return torch.Size([1])

    def abstract(self, x: torch.Tensor):
        raise NotImplementedError


class Data(torch.utils.data.Dataset):
    def __len__(self):
        return 2

    def __getitem__(self, index):
        return torch.Size([index])


def batches():
    yield torch.ones(2)


def outer():
    def inner():
        return torch.ones(2)
    return torch.Size([2])


def in_a_child(_): return torch.Size([3])
"""
MAIN = """import torch, lib

def main():
    lib.Net()(torch.ones(2).cuda())
    lib.Net().size
    lib.outer()
    list(torch.utils.data.DataLoader(lib.Data(), num_workers=1))
    child = torch.multiprocessing.get_context("spawn").Process(target=lib.in_a_child, args=(0,))
    child.start()
    child.join()

if __name__ == "__main__":
    main()
"""


@pytest.mark.slow
@pytest.mark.every_torch
def test_functions_are_counted_in_every_process_and_however_they_are_defined():
    write("lib.py", LIBRARY)
    verdict = opcheck_json("gate", write("m.py", MAIN), "-t", "910B")
    assert sorted(not_run(verdict)) == ["Net.export", "batches", "outer.inner"]
    assert not_run(verdict)[0] == "Net.export"
    assert (verdict["coverage"]["ran"], verdict["coverage"]["files"]) == (7, 2)


def test_a_module_and_the_tests_of_pytest_are_counted():
    code = "import torch\ndef test_a():\n    torch.ones(2).cuda() + 1\ndef unused():\n    torch.ones(2)\ntest_a()"
    write("test_m.py", code)
    for module in ("test_m", "pytest"):
        verdict = opcheck_json("gate", "-m", module, "-t", "910B")
        assert (verdict["coverage"]["ran"], not_run(verdict)) == (1, ["unused"])


def test_the_cells_of_a_notebook_are_counted():
    pytest.importorskip("IPython")
    cells = ["import torch", "def a():\n  torch.ones(2).cuda() + 1", "def b(x):\n  torch.istft(x, 4)", "a()"]
    write("n.ipynb", json.dumps({"cells": [{"cell_type": "code", "source": cell} for cell in cells]}))
    verdict = opcheck_json("gate", "n.ipynb", "-t", "910B")
    assert verdict["coverage"]["not_run"] == [{"name": "b", "file": "n.ipynb", "line": 1, "cell": 3}]
    assert not_reached(verdict) == {("istft", 2)}


BRANCHES = """import os, torch, torch_npu
import triton
x = torch.ones(4, 4).npu()
y = torch.linalg.inv(
    x.cpu() + torch.eye(4)
)
if os.environ.get("NEVER_SET"):
    import apex
    x = x.cuda()
    torch.istft(x, 4)
    torch.relu(x)
    pass
if x.device.type == "cuda":
    torch.cuda.nvtx.range_push("a")
@triton.jit
def first_kernel(x):
    torch.istft(x, 4)
@triton.autotune(configs=[], key=[])
@triton.jit(debug=True)
def second_kernel(x):
    pass
x + 1
"""


def test_a_branch_that_was_not_taken_is_read_and_each_triton_kernel_is_named():
    write("m.py", BRANCHES)
    verdict = opcheck_json("gate", "m.py", "-t", "910B", "--have", "triton-ascend")
    kernels = {("first_kernel", 16), ("second_kernel", 20)}
    assert not_reached(verdict) == {("apex", 8), ("Tensor.cuda", 9), ("istft", 10), *kernels}
    assert verdict["coverage"]["functions"] == 0


def test_a_trace_keeps_its_coverage_and_needs_no_source():
    opcheck("trace", write("m.py", MODES), "-t", "910B", "-o", "t.json", "--", "train")
    Path("m.py").unlink()
    assert not_run(opcheck_json("gate", "t.json", "-t", "910B")) == ["evaluate"]
    assert str(Path.cwd()) not in read_trace(Path("t.json")).to_json()


def test_this_python_tells_which_functions_have_run():
    code = """from opcheck.tracer.launch.function_runs import has_run, start_watching
start_watching()
def once(): pass
def never(): pass
def often(): pass
once(), [often() for _ in range(70_000)]
print(*(has_run(function.__code__) for function in (once, never, often)))"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["True", "False", "True"]
