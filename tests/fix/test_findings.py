"""The rewrites that follow the findings of a run."""

from pathlib import Path

import pytest
from helpers import traced

import opcheck
from opcheck.fix.patch import empty_patch
from opcheck.fix.python_file import Project
from opcheck.fix.rewrites import Safety

HEAD = "import numpy as np\nimport torch\nx = torch.ones(1, 2, 4, 64, device='npu')\n"
ROTATES = """
def rotate_half(x):
    return torch.cat((-x[..., 32:], x[..., :32]), -1)
cos, sin = x[:, :1].cos(), x[:, :1].sin()
for _ in range(2):
    y = x * cos + rotate_half(x) * sin
"""
RESET = "torch.set_default_dtype(torch.float32)"
TABLE = "table, at = torch.ones(4, 2, dtype=torch.complex64).npu(), torch.tensor([[1, 2]]).npu()\n"


def patched(code):
    trace = traced(HEAD + code, "910B", "native")
    patch = empty_patch(Path().glob("script_0.py"), ["."])
    findings = opcheck.check(trace, "910B", speed=True).findings
    changes = patch.possible([Safety.UNSAFE, Safety.FOR_SPEED], Project(findings), patch.after)
    return patch.with_changes(changes).after["script_0.py"].decode().removeprefix(HEAD)


@pytest.mark.parametrize(
    ("code", "old", "new"),
    [
        ("y = torch.ones(2, 2, dtype=torch.float64).npu()\ny @ y", "float64", "float32"),
        ("kind = torch.double\ny = torch.ones(2, 2, dtype=kind).npu()\ny @ y", "double", "float32"),
        ("y = torch.ones(2, 2, dtype=float).npu()\ny @ y", "float", "torch.float32"),
        ("y = torch.ones(2, 2).double().npu()\ny @ y", "double", "float"),
        ("y = torch.from_numpy(np.ones((2, 2))).npu()\ny @ y", "))).npu", "))).float().npu"),
        ("torch.set_default_dtype(torch.float64)\ny = torch.ones(2, 2).npu()\ny @ y\n" + RESET, "float64", "float32"),
        (TABLE + "y = table[at]", "table[at]", "table.index_select(0, at.flatten()).unflatten(0, at.shape)"),
        (
            ROTATES,
            "y = ",
            'y = torch.ops.npu.npu_rotary_mul(x, cos, sin) if x.device.type == "npu" and x.dtype == cos.dtype else ',
        ),
    ],
)
def test_a_finding_is_changed_at_its_cause_and_is_then_gone(code, old, new):
    after = patched(code)
    assert after == code.replace(old, new)
    verdict = opcheck.check(traced(HEAD + after, "910B", "native"), "910B", speed=True)
    assert [one.op for one in verdict.findings if one.blocking or one.op == "rotation"] == []


@pytest.mark.parametrize(
    "code",
    [
        "y = torch.ones(2, 2, dtype=torch.float64)\n(y @ y).float().npu() + 1",
        TABLE + "y = table.real[at]",
        ROTATES.replace("torch.cat((-x[..., 32:], x[..., :32]), -1)", "x.flip(-1)"),
    ],
    ids=["float64 on the host", "a real table", "no rotation"],
)
def test_code_with_no_finding_stays(code):
    assert patched(code) == code
