"""The command on a program: what it proves, what it drops, and what it leaves."""

import shutil
from pathlib import Path

import pytest
from helpers import ROOT, opcheck, opcheck_json, snapshot, write

pytestmark = pytest.mark.slow
NEEDS_FLOAT64 = """import torch
times = (torch.arange(8) + 10**9).double().cuda()
print((times - times[0]).repeat_interleave(2).sum().item())
"""


def test_the_guide_s_example_is_ported_with_no_edit_by_hand():
    shutil.copytree(ROOT / "examples/port/before", "p", ignore=shutil.ignore_patterns("__pycache__"))
    port = opcheck_json("fix", "-t", "910B", "--unsafe", "--write", "--", "env", "-C", "p", "python", "train.py")
    assert (port["proved"], port["files"], port["dropped"], port["left"]) == (
        True,
        ["p/model.py", "p/train.py"],
        [],
        [],
    )
    assert opcheck_json("gate", "p/train.py", "-t", "910B")["porting"] == "native"
    assert opcheck_json("fix", "p", "-t", "910B", "--unsafe")["files"] == []


def test_a_change_that_moves_the_numbers_is_dropped_and_no_file_is_touched():
    write("p/job.py", NEEDS_FLOAT64)
    before = snapshot("p")
    port = opcheck_json("fix", "p/job.py", "-t", "910B", "--unsafe", code=1)
    assert [one["rewrite"] for one in port["changes"]] == ["moves"] and snapshot("p") == before
    assert [(one["rewrite"], "moves the numbers" in one["says"]) for one in port["dropped"]] == [("casts", True)]
    assert "float64" in " ".join(port["left"])


def test_a_program_that_fails_gets_no_patch():
    file = write("job.py", code := "import torch\ntorch.ones(2).cuda() + undefined\n")
    assert "no patch can be proved" in opcheck("fix", file, "-t", "910B", "--write", code=2).stderr
    assert Path(file).read_text() == code
