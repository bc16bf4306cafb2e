"""One folder describes a device, and a program sees only the device of its target."""

import json
import shutil

import pytest
from helpers import ROOT, SAMPLES, alarms, gated, marked, opcheck, opcheck_json, target, traced, write

import opcheck as api
from opcheck.core.circumstances import Given, as_sentence, from_sentence
from opcheck.core.trace import read_trace
from opcheck.devices import CHIPS
from opcheck.knowledge import uses
from opcheck.knowledge.targets import resolver_for

DESCRIPTION = """from opcheck.devices.description import Chip, Device
CHIPS = {"zpu-1": Chip("ZPU 1", 16, 4)}
DEVICE = Device(type="zpu", title="a ZPU", url="https://zpu.example", chips=CHIPS, backend="zccl")
"""
CLAIMS = """- chips: [zpu-1]
  ops: [ones, add, to]
  status: supported
  says: its maker says so
  url: https://zpu.example
"""
HALF_PORTED = """import torch
assert torch.zpu.is_available() and not hasattr(torch, "npu")
x = torch.ones(2).zpu() + torch.ones(2, device="zpu")
assert x.is_zpu and x.device.type == "zpu"
torch.ones(2).cuda() + x
"""


@pytest.mark.cold
def test_a_new_device_is_one_new_folder(monkeypatch, tmp_path):
    shutil.copytree(ROOT / "opcheck", package := tmp_path / "site-packages" / "opcheck")
    for name in ("matrices", "reports"):
        (package.parent / name).symlink_to(ROOT / name)
    write(package / "devices/zpu/__init__.py", DESCRIPTION), write(package / "devices/zpu/zpu.yaml", CLAIMS)
    monkeypatch.setenv("PYTHONPATH", str(package.parent))
    verdict = opcheck_json("gate", write("m.py", HALF_PORTED), "--target", "zpu", code=1)
    blocking = [(found["op"], found["line"], found["target"]) for found in verdict["findings"] if found["blocking"]]
    assert blocking == [("Tensor.cuda", 5, "zpu-1")] and '`.to("zpu")`' in verdict["causes"][0]["fix"]


@pytest.mark.parametrize("name", [name for name in CHIPS if name != "cuda"])
def test_leftover_cuda_blocks_on_every_other_device(name):
    code = """import torch
torch.ones(2).cuda()  # api error
torch.cuda.synchronize()  # api error
torch.cuda.empty_cache()  # api warning
torch.autocast("cuda")  # api warning
"""
    assert {alarm for alarm in alarms(gated(code, name, "native")) if alarm[1] == "api"} == marked(code)


def test_a_measured_device_that_has_no_folder_gets_those_rules_too():
    resolver = resolver_for(target({}, name="mlu", device="mlu"))
    assert uses.ruling_on(resolver, "leftover", "Tensor.cuda").status == "unsupported"


@pytest.mark.parametrize("name", ["cuda", "mps", "xpu"])
def test_a_program_sees_no_name_of_another_vendor(name):
    code = f"""import importlib.util, inspect, sys, torch
x, model = torch.ones(2, device="{name}") + 1, torch.nn.ReLU()
assert not hasattr(torch, "npu") and getattr(torch, "npu", None) is None and "torch.npu" not in sys.modules
assert not hasattr(x, "npu") and not hasattr(model, "npu") and not hasattr(torch.Tensor, "npu")
assert not getattr(x, "is_npu", False) and not hasattr(torch.distributed, "is_hccl_available")
assert not importlib.util.find_spec("torch_npu") and [getattr(torch.Tensor, one) for one in dir(torch.Tensor)]
try:
    torch.npu.is_available()
except AttributeError:
    pass
else:
    raise SystemExit("it is there")
"""
    assert traced(code, name).porting == "native"


def test_a_direct_use_of_such_a_name_is_a_finding_and_the_run_goes_on():
    code = "import torch\nx = torch.ones(2).npu()  # api error\ntorch.npu.synchronize()  # api error\nx + 1\n"
    assert alarms(gated(code, "cuda", "native")) == marked(code)


def test_each_circumstance_of_a_use_survives_its_sentence():
    values = {Given.DEVICE: "cuda", Given.OPTION: "a=b", Given.UNKNOWN_OPTION: "a=b", Given.BAD_ARGUMENTS: "a: b=c"}
    for given in set(Given) - {Given.CPU_KERNEL, Given.NO_CPU_KERNEL}:  # only claims have those two
        assert from_sentence(as_sentence(given, values.get(given, ""))) == (given, values.get(given, ""))


def test_a_trace_that_has_only_sentences_gives_the_verdict_that_it_gave():
    path = SAMPLES / "trace-with-sentences.json"
    expected = json.loads((SAMPLES / "trace-with-sentences.findings.json").read_text())
    verdict = opcheck_json("gate", path, "--target", "910B", code=1)
    assert [[found[key] for key in ("op", "line", "status", "blocking")] for found in verdict["findings"]] == expected
    read_trace(path).save("again.json")
    assert api.check("again.json", "910B").findings == api.check(path, "910B").findings
    assert "since --porting transfer was given" in " ".join(opcheck("gate", path, "-t", "910B", code=1).stdout.split())
