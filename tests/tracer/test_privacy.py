"""A trace can be sent to someone else: it holds what a replay needs, and no datum."""

import random
from pathlib import Path

import pytest
from helpers import opcheck, opcheck_json, statuses, traced, write

from opcheck.core.commands import without_arguments
from opcheck.tracer.record.rounding import rounded_number, rounded_outward

WITH_DATA = """import os, numpy, torch
ids = torch.tensor([110105199001011234], device="cuda")
ids + 1, ids == 110105199001011234, ids[0], ids.new_full((2,), 13800138000)
torch.tensor([13800138000, 13900139000], device="cuda"), torch.as_tensor(numpy.array([555000111]), device="cuda")
floats = torch.zeros(30000, device="cuda").fill_(98765.43)
floats * torch.tensor([24681], device="cuda"), floats[[1, 2]].add(0.1234567j)
floats[0] = 98765.43
torch.isin(ids, torch.tensor([555000111], device="cuda"))
torch.arange(13800138000, 13800138004, device="cuda"), torch.randint(555000111, 555000112, (2,), device="cuda")
ids.scatter(0, torch.zeros_like(ids), ids), ids.clamp(min=13900139000)
os.environ["PYTEST_CURRENT_TEST"] = "t.py::test_login[postgres://u:SECRET@db] (call)"
ids * 2
"""
DATA = "SECRET 110105199001011234 13800138 13900139 555000111 98765 24681 1234567"
FAILING_CHILD = """import subprocess, sys
subprocess.run([sys.executable, "-c", "import torch; exit(3)  # SECRET", "--token", "SECRET"])
"""


def test_no_format_holds_a_datum_or_an_argument_and_the_trace_still_replays():
    script = write("t.py", WITH_DATA)
    opcheck("trace", "-t", "npu", "-o", "t.json", "--", "env", "KEY=SECRET", "python", script, "--hf_token", "SECRET")
    pages = [f"g.{extension}" for extension in ("html", "sarif", "md", "json", "xml")]
    opcheck("gate", "t.json", "--target", "cuda", "--output", ",".join(pages))
    text = "".join(Path(name).read_text() for name in ("t.json", *pages))
    assert [datum for datum in DATA.split() if datum in text] == [] and "t.py::test_login" in text
    replayed = statuses(opcheck_json("run", "--trace", "t.json", "--device", "cpu"))
    assert set(replayed.values()) == {"supported"} and {"arange", "randint", "scatter"} < {op for op, _ in replayed}


def test_a_process_that_failed_is_named_without_its_code_or_its_arguments():
    done = opcheck("gate", write("m.py", FAILING_CHILD), "--target", "npu", "--format", "json", code=2)
    assert "the process `python" in done.stdout and "SECRET" not in done.stdout


def test_valid_indices_and_sizes_stay_exact():
    code = """import torch
table = torch.ones(3001, 2, device="cuda")
torch.nn.functional.embedding(torch.tensor([2999, 3000], device="cuda"), table).sum()
torch.nn.functional.cross_entropy(table.t(), torch.tensor([-100, 3000], device="cuda"))
table.view(6002).topk(1234)"""
    cases = {call.op.rpartition(".")[2]: call.cases[0].args for call in traced(code).calls if call.cases}
    indices, labels = cases["embedding"][0], cases["cross_entropy"][1]
    assert (indices["low"], indices["high"], labels["low"], labels["high"]) == (2999, 3000, -100, 3000)
    assert (cases["view"][1], cases["topk"][1]) == (6002, 1234)


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("python train.py --token abc", "python train.py"),
        ("/usr/bin/torchrun --rdzv-id abc /home/me/train.py a.py", "torchrun train.py"),
        ("env KEY=a.py python3 -u -m pkg.train --token abc", "env -m pkg.train"),
        ("python -c print('a.py') b.py", "python"),
        ("fetch -m secret https://u:secret@host/a.py", "fetch"),
        ("llamafactory-cli train --hf_token abc", "llamafactory-cli"),
    ],
)
def test_a_command_keeps_only_its_names(command, name):
    assert without_arguments(command.split()) == name


def test_rounding_holds_each_range_keeps_its_signs_and_fits_its_dtype():
    draw = random.Random(0)
    for _ in range(2000):
        limit = 2 ** draw.choice((7, 15, 31, 63))
        low, high = sorted(draw.randrange(-limit, limit) >> draw.randrange(8) for _ in "12")
        wider_low, wider_high = rounded_outward(low, high)
        assert -limit <= wider_low <= low and high <= wider_high < limit
        assert (wider_low > 0, wider_low < 0, wider_high < 0) == (low > 0, low < 0, high < 0)
        assert abs(wider_low).bit_count() <= 1 and (wider_high + 1 if high >= 0 else -wider_high).bit_count() == 1
        number = draw.uniform(-1, 1) * 10 ** draw.randrange(-30, 30)
        assert 0.9 <= rounded_number(number) / number <= 1 and float(f"{rounded_number(number):.1e}") == rounded_number(
            number
        )
