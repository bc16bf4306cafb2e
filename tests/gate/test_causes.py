"""A cause is the one thing to change, and the verdict leads with it on one screen."""

import json
import random

import pytest
from helpers import call, gated, opcheck, opcheck_json, trace, write

from opcheck.core.dtypes import COMMON, DTYPES
from opcheck.core.names import bundled_catalogue
from opcheck.core.trace import Line, Use
from opcheck.gate.verdict import check
from opcheck.knowledge.answers import fix_for
from opcheck.knowledge.rulings import Question
from opcheck.knowledge.targets import find_bundled, resolver_for
from opcheck.render.formats import View, render_as

SET_UP = "import numpy as np, torch, torch_npu\nfrom torch import nn\n"
MODEL = """def work(x):
    y = nn.Linear(4, 4).to(x)(x).tanh()
    z = torch.linspace(0, 1, 4, dtype=x.dtype, device=x.device).expm1()
    return (y @ z.type_as(y)).sum()
"""
ON_THE_CARD = "work(x.npu())\n"


@pytest.mark.parametrize(
    ("says", "code", "old", "new"),
    [
        ("the default dtype", "torch.set_default_dtype(torch.float64)  # here\nx = torch.randn(4, 4)\n", "t64", "t32"),
        (
            "the default dtype",
            "torch.set_default_tensor_type(torch.DoubleTensor)  # here\nx = torch.arange(16).view(4, 4) / 2\n",
            "Double",
            "Float",
        ),
        ("a NumPy array", "x = torch.from_numpy(np.eye(4))  # here\n", "(4))", "(4)).to(torch.float32)"),
        ("a NumPy array", "a = np.eye(4)\nx = torch.tensor(a) * 2  # here\n", "(a)", "(a).to(torch.float32)"),
        (
            "a NumPy array",
            "x = torch.from_numpy(np.eye(4))  # here\nx = torch.polar(x, x).abs()\n",
            "(4))",
            "(4)).float()",
        ),
        (
            "a NumPy array",
            "a = torch.as_tensor(np.eye(4))  # here\nb = torch.as_tensor(np.eye(4))  # here\nx = a + b\n",
            "(4))",
            "(4)).float()",
        ),
        ("a cast", "x = torch.eye(4)\nx = x.double()  # here\n", "double", "float"),
        (
            "a cast",
            "def make(dtype):\n    return torch.eye(4, dtype=dtype)\nx = make(torch.float64)  # here\n",
            "t64",
            "t32",
        ),
    ],
)
def test_a_stray_dtype_has_one_cause_and_changing_it_clears_all(says, code, old, new):
    import torch

    code = SET_UP + MODEL + code + ON_THE_CARD
    try:
        verdict, cured = gated(code), gated(code.replace(old, new))
    finally:
        torch.set_default_dtype(torch.float32)
    (cause,) = verdict.causes
    assert [place.line for place in cause.places] == [n for n, x in enumerate(code.splitlines(), 1) if "# here" in x]
    assert says in cause.says and "float32" in cause.fix and cause.blocking
    assert len(cause.findings) == len([f for f in verdict.findings if f.level != "note"]) >= 3
    assert cured.causes == ()


def test_bfloat16_comes_from_the_line_that_makes_the_autocast():
    code = SET_UP + "context = torch.autocast('npu', torch.bfloat16)\nnet = nn.Linear(4, 4).npu()\n"
    code += "with context:\n    y = net(torch.ones(4, 4).npu()).relu()\n    y = y + y.float().to(y.dtype)\n"
    cause = check(gated(code).trace, [find_bundled("310p")]).causes[0]
    assert (cause.line, cause.says, cause.fix) == (
        3,
        "bfloat16 comes from autocast",
        "Pass `torch.float16` to autocast.",
    )
    assert len(cause.findings) == 6
    assert not check(gated(code.replace("bfloat", "float")).trace, [find_bundled("310p")]).blocking


def test_two_arrays_that_never_meet_are_two_causes():
    code = (
        SET_UP
        + "a = torch.from_numpy(np.eye(4)).npu()\nb = torch.from_numpy(np.eye(4)).npu()\na.tanh()\nb.tanh().expm1()"
    )
    assert [(cause.line, len(cause.findings)) for cause in gated(code).causes] == [(4, 2), (3, 1)]


def test_a_finding_that_float32_would_not_clear_has_a_cause_of_its_own():
    stray = {"origins": {"complex128": Line("data.py", 3)}}
    verdict = check(trace(call("add"), call("__getitem__", "complex128", **stray)), [find_bundled("npu")])
    assert all(cause.file == "model.py" for cause in verdict.causes) and verdict.causes


@pytest.mark.parametrize("target", ["atlas-a2", "mps"])
def test_indices_are_never_told_to_become_floats(target):
    resolver, floats = resolver_for(find_bundled(target)), set()
    for op in bundled_catalogue().rows("*"):
        for question in (Question(op, dtype) for dtype in COMMON if DTYPES[dtype].kind in ("integer", "bool")):
            if "float" in fix_for(resolver, question, resolver.with_speed(question, resolver.ruling(question))):
                floats.add(op)
    assert "matmul" in floats or target == "mps"
    assert not [op for op in floats if any(word in op for word in ("sort", "index", "gather", "top", "uniq", "max."))]


def test_a_finding_in_a_library_names_the_user_s_own_switch():
    last = {"call": "Tensor.to", "args": [{"tensor": [1] * 4}], "kwargs": {"memory_format": {"torch": "channels_last"}}}
    from opcheck.core.cases import Case

    moved = call("to", library=Line("ultralytics/nn/tasks.py", 314), cases=(Case(**last),))
    (cause,) = check(trace(call("add"), moved), [find_bundled("npu")]).causes
    assert "device=npu:0" in cause.fix and (cause.file, cause.line) == ("model.py", 1)


def random_trace(chance):
    ops = bundled_catalogue().rows("*")
    long = "a_folder_with_a_long_name/" * chance.randrange(3)
    calls = []
    for _ in range(chance.choice([1, 5, 60, 400])):
        dtype = chance.choice(COMMON)
        origins = {dtype: Line(f"{long}data.py", chance.randrange(1, 9))} if chance.random() < 0.5 else {}
        calls.append(call(chance.choice(ops), dtype, chance.randrange(1, 99), f"{long}m.py", origins=origins))
    names = chance.sample(["cuda", "nccl", "torch.jit.script", "device.type", "torch.cuda.nvtx.mark"], 3)
    uses = [Use(kind="api", name=name, user=Line(f"{long}m.py", line)) for name in names for line in range(1, 20)]
    uses += [
        Use(kind="package", name=name, user=Line("m.py", 1)) for name in chance.sample(["vllm", "triton", "apex"], 2)
    ]
    notes = tuple(f"note {number} " + "word " * 80 for number in range(chance.randrange(9)))
    return trace(*calls, uses=tuple(uses), notes=notes, failure=chance.choice(["", "it failed " * 60]))


@pytest.mark.parametrize("seed", range(12))
def test_any_verdict_fits_one_screen_and_its_counts_add_up(seed):
    chance = random.Random(seed)
    names = chance.sample(["910B", "910C", "950", "310p", "mps", "cuda"], chance.choice([1, 1, 2, 4]))
    verdict = check(random_trace(chance), [find_bundled(name) for name in names])

    def printed(view):
        return "\n".join(part.plain for part in render_as("verdicts", "table", verdict, view).renderables)

    assert len((screen := printed(View(80))).splitlines()) <= 40
    assert screen.startswith(f"{verdict.causes[0].level}: ") and all(
        error[:20] in screen for error in verdict.errors[:1]
    )
    content = json.loads(render_as("verdicts", "json", verdict, View()))
    counts = [cause["findings"] for cause in content["causes"]]
    assert counts == [sum(f["cause"] == at for f in content["findings"]) for at in range(len(counts))]
    assert sum(counts) == sum(target["blocking"] + target["warnings"] for target in content["targets"])
    assert (blocking := [cause["blocking"] for cause in content["causes"]]) == sorted(blocking, reverse=True)
    everything = printed(View(10_000, True, True))
    assert all(f"at {finding.place}" in everything for finding in verdict.findings)


def test_what_targets_share_is_said_once():
    write("train.py", "import numpy, torch, flash_attn\ntorch.from_numpy(numpy.eye(2)).cuda().tanh()")
    printed = opcheck("gate", "train.py", "--target", "910B,910C", "--verbose", code=1).stdout
    for words in ("error: the package", "tanh in float64", "assumed:", "[ ] Add", "pip install torch-npu"):
        assert printed.count(words) == 1


def test_under_pytest_the_tests_that_would_fail_are_named():
    write(
        "test_m.py",
        """import pytest, torch
def work(dtype):
    return torch.ones(2, 2, dtype=dtype, device="cuda").tanh()
def test_first(): work(torch.float64)
def test_fine(): work(torch.float32)
@pytest.mark.parametrize("secret", ["password"])
def test_repeat(secret): [work(torch.float64) for _ in range(3)]
class TestMore:
    def test_repeat(self): work(torch.float64)
    def test_api(self): torch.cuda.nvtx.mark("x")
    def test_same_api(self): self.test_api()
""",
    )
    opcheck("trace", "-m", "pytest", "--target", "npu", "--output", "t.json", "--", "-q", "-p", "no:cacheprovider")
    tests = opcheck_json("gate", "t.json", "--target", "npu", code=1)["tests"]
    failing = ["TestMore::test_api", "TestMore::test_repeat", "TestMore::test_same_api", "test_first", "test_repeat"]
    assert (tests["ran"], tests["would_fail"]) == (6, [f"test_m.py::{name}" for name in failing])
    assert "5 of 6 tests would fail" in opcheck("gate", "t.json", "--target", "npu", "--verbose", code=1).stdout
