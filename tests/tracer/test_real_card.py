"""The gate on a machine that has torch_npu. The card is the stand-in."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import opcheck, opcheck_json, statuses, write

TRAINING = """import torch
model = torch.nn.Linear(2, 2).to("{device}")
model(torch.ones(2, device="{device}")).sum().backward()
torch.optim.AdamW(model.parameters()).step()
"""


def traced_calls(code, target="npu"):
    opcheck("trace", write("m.py", code), "--target", target, "--output", "t.json")
    return {(call["op"], call["dtype"]) for call in json.loads(Path("t.json").read_text())["calls"]}


def test_a_cuda_script_s_autocast_is_the_card_s(stand_in):
    code = """import torch
with torch.autocast("cuda", torch.bfloat16):
    y = torch.nn.Linear(2, 2).cuda()(torch.ones(2, device="cuda"))
assert y.dtype == torch.bfloat16
"""
    assert {dtype for op, dtype in traced_calls(code) if "linear" in op} == {"bfloat16"}


def test_the_script_can_still_choose_its_cards(stand_in):
    code = """import os, torch
os.environ["ASCEND_RT_VISIBLE_DEVICES"] = "4,5,6"
import torch_npu
assert torch_npu.__version__.endswith("standin") and torch.npu.device_count() == 3
torch.ones(2, device="npu").sin()
"""
    assert ("sin", "float32") in traced_calls(code)


@pytest.mark.parametrize("target", ["npu", pytest.param("cuda", marks=pytest.mark.slow)])
def test_torch_npu_with_no_card_does_not_break_an_optimizer(stand_in, no_card, target):
    code = "import torch_npu\n" * (target == "npu") + TRAINING.format(device=target)
    assert ("_foreach_lerp_", "float32") in traced_calls(code, target)


def test_nor_in_a_process_that_has_loaded_it_already(stand_in, no_card):
    script = write("m.py", TRAINING.format(device="cuda"))
    code = f"""import sys, opcheck, torch_npu
with opcheck.tracing("npu"):
    exec(open({str(script)!r}).read())
assert sys.modules["torch_npu"] is torch_npu
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.slow
def test_an_optimizer_still_works_after_a_block_has_seen_an_npu():
    code = (
        f"import opcheck\nwith opcheck.tracing('npu'):\n    pass\n{TRAINING.format(device='cpu')}torch.manual_seed(0)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_factories_that_transfer_to_npu_wraps_keep_their_names(stand_in):
    code = """import torch, torch_npu
from torch_npu.contrib import transfer_to_npu
assert hasattr(torch.tensor, "__wrapped__")
x = torch.tensor([1.0, 2.0], device="cuda")
torch.zeros_like(x), x.new_zeros(2), torch.arange(3, device="cuda"), torch.hann_window(4, device="cuda")
"""
    assert {op for op, _ in traced_calls(code)} == {"tensor", "zeros_like", "new_zeros", "arange", "hann_window"}
    assert '"call": "torch.arange"' in Path("t.json").read_text()


def test_a_replayed_index_that_is_out_of_range_never_reaches_the_card(stand_in):
    traced_calls('import torch\ntorch.ones(9, 2, device="npu").index_select(0, torch.tensor([7, 8], device="npu"))\n')
    write("t.json", Path("t.json").read_text().replace('"tensor": [9, 2]', '"tensor": [3, 2]'))
    report = opcheck_json("run", "--trace", "t.json", "--device", "npu", "--measured-only")
    assert statuses(report)["index_select", "float32"] == "unknown"
    assert "fails on the CPU" in report["targets"][0]["ops"]["index_select"]["float32"]["detail"]


def test_a_repeated_move_goes_to_the_card_that_is_current(stand_in):
    code = """import torch, torch_npu
x = torch.ones(2, device="npu")
for card in [0] * 12 + [1]:
    torch.npu.current_device = lambda: card  # the stand-in has one card's memory, so a move shows only as a copy
    assert (x.to("npu") is x) == (card == 0)
"""
    assert ("to", "float32") in traced_calls(code)
