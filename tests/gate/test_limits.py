"""Conditions on a call's arguments, and the kernels that it really ran, from the program to the finding."""

import pytest
from helpers import traced

import opcheck as api

PROGRAM = """import torch
from torch.nn import functional as F
x = torch.rand(4, 4, device="cuda") + torch.eye(4, device="cuda")
at = torch.zeros(4, 4, dtype=torch.int64, device="cuda")
deep = torch.rand([2] * 7, device="cuda")
image = torch.rand(1, 2, 10, 10, device="cuda")
deep @ deep  # atlas-a2 limit unsupported
deep[0] @ deep[0]
wide = torch.rand(512, device="cuda").view([2] * 9).transpose(0, 8)
wide + 1  # atlas-a2 limit unsupported
image.to(memory_format=torch.channels_last)  # atlas-a2 limit unsupported
image.contiguous(memory_format=torch.channels_last)  # atlas-a2 limit unsupported
x.scatter_reduce(0, at, x, "sum")
x.scatter_reduce(0, at, x, "sum", include_self=False)  # atlas-a2 limit fallback
x.std(correction=0.5)  # atlas-a2 limit fallback
x.std(correction=2)
torch.inverse(x), x.slogdet()
torch.linalg.inv(x)  # atlas-a2 operator fallback
lengths = torch.tensor([4]), torch.tensor([2])
F.ctc_loss(x[:, None].log_softmax(2), at[:1, :2] + 1, *lengths)
F.adaptive_avg_pool2d(image, 7)  # mps limit unsupported
F.adaptive_avg_pool2d(image, (5, 1))
"""


@pytest.mark.parametrize("name", ["atlas-a2", "mps"])
def test_only_a_call_that_breaks_a_limit_is_a_finding(name):
    marks = {at: line.partition("# ")[2].split() for at, line in enumerate(PROGRAM.splitlines(), 1)}
    findings = [f for f in api.check(traced(PROGRAM), name).findings if f.status != "unknown"]
    found = {(f.line, f.kind, f.status) for f in findings if name == "atlas-a2" or "pool" in f.op}
    assert found == {(at, *mark[1:]) for at, mark in marks.items() if mark[:1] == [name]}


def test_a_correction_s_conditions_hold_for_the_gradient_too():
    resize = "torch.nn.functional.interpolate(x, size=4, mode='bicubic', antialias={}).sum().backward()\n"
    code = "import torch\nx = torch.rand(1, 1, 8, 8, device='cuda', requires_grad=True)\n"
    trace = traced(code + resize.format(False) + resize.format(True))
    findings = [f for f in api.check(trace, "ascend-910").findings if f.kind == "limit"]
    assert [(f.line, f.phase, f.status) for f in findings] == [(4, "forward", "fallback"), (4, "backward", "fallback")]


def test_a_composite_that_no_source_lists_is_judged_by_its_parts():
    import torch

    if not hasattr(torch.nn.functional, "grouped_mm") or torch.cuda.is_available():
        pytest.skip("it needs a recent torch, and the CPU's composite")
    code = """import torch
a, b = (torch.rand(shape, device="cuda", requires_grad=True) for shape in ((16, 16), (2, 16, 16)))
(torch._grouped_mm(a * 2, b * 2, torch.tensor([8, 16], dtype=torch.int32, device="cuda")) * a).sum().backward()
"""
    verdict = api.check(traced(code), "npu")
    passes = [(call.phase, call.gradient) for call in verdict.trace.calls if call.op == "_grouped_mm"]
    assert sorted(passes) == [("backward", True), ("forward", False)] and verdict.findings == ()
