"""The targets `xpu` and `intel-arc-a`, and their profile."""

import pytest
from helpers import alarms, gated, marked, opcheck, opcheck_json, statuses, write

NATIVE = """import torch
assert torch.xpu.is_available() and not torch.cuda.is_available()
torch.xpu.set_device(0)
torch.xpu.manual_seed_all(0)
layer, x = torch.nn.Linear(4, 4).to("xpu"), torch.rand(4, 4).xpu()
assert x.is_xpu and not x.is_cuda and x.device == torch.device("xpu", 0)
with torch.autocast("xpu", torch.bfloat16), torch.xpu.stream(torch.xpu.current_stream()):
    assert (y := layer(x)).dtype == torch.bfloat16
y.sum().backward()
torch.optim.AdamW(layer.parameters()).step()
torch.xpu.synchronize()
assert torch.xpu.memory_allocated() > 0 and torch.xpu.get_device_properties(0).has_fp64
torch.distributed.init_process_group("xccl", store=torch.distributed.HashStore(), rank=0, world_size=1)
torch.distributed.all_reduce(x)
torch.distributed.all_reduce(x.short())  # operator error
torch.distributed.destroy_process_group()
torch.linalg.svd(x)  # operator warning
x + torch.ones(4)  # device error
"""
IN_FLOAT64 = """import torch
x = torch.ones(4, dtype=torch.float64).cuda().view(2, 2)
x.float() + 1
x + 1  # operator error
"""


@pytest.mark.skipif("not hasattr(__import__('torch'), 'accelerator')", reason="this torch has no xpu")
def test_a_program_for_an_intel_gpu_runs_as_it_is():
    verdict = gated(NATIVE, "xpu", porting="native")
    assert alarms(verdict) == marked(NATIVE) and (verdict.trace.porting, verdict.trace.failure) == ("native", "")


def test_only_the_a_series_lacks_float64():
    assert alarms(gated(IN_FLOAT64, "Arc A770")) == marked(IN_FLOAT64) and gated(IN_FLOAT64, "xpu").exit_code == 0


def test_a_program_for_cuda_gets_a_checklist_and_its_packages_block():
    write("train.py", "import torch\nimport flash_attn\ntorch.ones(2).cuda() + 1")
    printed = " ".join(opcheck("gate", "train.py", "--target", "xpu", code=1).stdout.split())
    assert '`.to("xpu")`' in printed and "flash_attn" in printed


def test_another_target_has_no_intel_gpu():
    code = "import torch\nassert not torch.xpu.is_available()\ntorch.ones(2).cuda().to('xpu') + 1  # api error"
    assert alarms(gated(code, "cuda", porting="native")) == marked(code)


def test_its_table():
    found = statuses(opcheck_json("render", "xpu", "--op", "mm,linalg.eig,histogramdd", "--dtype", "int32,float32"))
    assert (found["mm", "int32"], found["mm", "float32"]) == ("unsupported", "supported")
    assert (found["linalg.eig", "float32"], found["histogramdd", "float32"]) == ("fallback", "unknown")
