"""One run lists all that blocks a program, and exit 0 is earned."""

import pytest
from helpers import opcheck, opcheck_json, write


def gate(code, *options, exit_code=1):
    return opcheck_json("gate", write("m.py", code), "-t", "910B", *options, code=exit_code)


def lines(verdict, blocking=True):
    alarms = (finding for finding in verdict["findings"] if finding["status"] != "unknown")
    return sorted({finding["line"] for finding in alarms if finding["blocking"] is blocking})


def marked(code, mark="blocks"):
    return [number for number, line in enumerate(code.splitlines(), 1) if line.endswith(f"# {mark}")]


STOPS = """import subprocess, sys, torch, lib
x = torch.ones(2).cuda()
assert x.device.type == "cuda", "it needs a GPU"  # blocks
if x.device.type != "cuda":
    raise RuntimeError("it needs a GPU")  # blocks
if x.device.type not in ("cuda", "cpu"):
    print("no GPU")
    sys.exit(1)  # blocks
if x.device.type == "cuda":
    kind = "fast"
else:
    raise NotImplementedError  # blocks
assert kind == "fast" and not lib.is_happy(x)
major, minor = torch.cuda.get_device_capability()  # blocks
capability = torch.cuda.get_device_capability()  # blocks
assert capability >= (8, 0)
assert torch.cuda.get_device_properties(0).major >= 8  # blocks
assert int(torch.version.cuda.split(".")[0]) >= 11  # blocks
assert torch.backends.cudnn.version() > 7000  # blocks
subprocess.run(["nvidia-smi"], check=True)  # blocks
assert torch.cuda.get_device_capability() is None
try:
    major, _ = torch.cuda.get_device_capability()
    print(1), print(2)
    print(3)
    sys.exit("the capability was made up")
except Exception:
    pass
x.cpu().double().cuda().expm1()  # blocks
"""
EXPECTS_IT = """def check(x):
    assert x.device.type == "cuda"
def is_happy(x):
    try:
        check(x)
    except AssertionError:
        return False
    return True
"""


@pytest.mark.every_torch
def test_the_run_goes_on_past_all_that_the_target_lacks():
    write("lib.py", EXPECTS_IT)
    verdict = gate(STOPS)
    assert (lines(verdict), verdict["failure"]) == (marked(STOPS), "")


LIBRARY = """import torch
def is_ampere():
    major, _ = torch.cuda.get_device_capability()
    return major >= 8
def is_ampere_or_not():
    try:
        return is_ampere()
    except TypeError:
        return False
def check(x):
    assert x.type() == "torch.cuda.FloatTensor"
"""


def test_the_run_goes_on_past_what_stops_a_library(monkeypatch, tmp_path):
    write("site-packages/library.py", LIBRARY)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site-packages"))
    code = """import torch, library
x = torch.ones(2).cuda()
assert not library.is_ampere_or_not()
assert library.is_ampere()  # blocks
library.check(x)  # blocks
x.cpu().double().cuda().expm1()  # blocks"""
    verdict = gate(code)
    assert (lines(verdict), verdict["failure"]) == (marked(code), "")
    assert {finding["library"]["line"] for finding in verdict["findings"] if finding["kind"] == "api"} == {3, 11}


def test_a_run_knows_the_tools_of_nvidia(monkeypatch, tmp_path):
    write("site-packages/kernels.py", "def get_kernel(repo_id, version=None):\n    raise SystemExit('it downloads')")
    write("site-packages/onnxruntime.py", "class InferenceSession:\n    def __init__(self, path, providers): pass")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site-packages"))
    code = """import os, subprocess, torch, kernels, onnxruntime
x = torch.ones(2).cuda()
kernels.get_kernel("kernels-community/flash-attn3", version=1).attention(x) + 1  # blocks
onnxruntime.InferenceSession("m.onnx", providers=["CUDAExecutionProvider"])  # warns
onnxruntime.InferenceSession("m.onnx", providers=["CPUExecutionProvider"])
os.system("nvidia-smi")  # warns
subprocess.check_output(["nvidia-smi", "-L"])  # blocks"""
    verdict = gate(code)
    assert (lines(verdict), lines(verdict, blocking=False)) == (marked(code), marked(code, "warns"))
    on_cuda = opcheck_json("gate", "m.py", "-t", "cuda")
    assert "nvidia-smi needs a real card, so what it does was not checked" in on_cuda["notes"]


def test_an_assertion_that_fails_on_cuda_too_is_the_fault_of_the_program():
    code = "import torch\ntorch.ones(2).cuda() + 1\nassert torch.ones(2).device.type == 'cuda'"
    assert "AssertionError" in opcheck("gate", write("m.py", code), "-t", "cuda", code=2).stdout


def test_a_kernel_that_is_compiled_from_cuda_is_a_finding():
    if not hasattr(pytest.importorskip("torch").cuda, "_compile_kernel"):
        pytest.skip("this torch has no compiler of kernels")
    code = """import torch
x = torch.ones(2).cuda()
kernel = torch.cuda._compile_kernel("__global__ void f(){}", "f")  # blocks
kernel(grid=(1, 1, 1), args=[x])
x.cpu().double().cuda().expm1()  # blocks"""
    verdict = gate(code)
    assert (lines(verdict), verdict["failure"]) == (marked(code), "")


def test_a_stub_keeps_its_arguments():
    code = """import torch, triton
configs = [triton.Config({"BLOCK": 64 * n}, n, num_stages=2) for n in (1, 64)]
assert [c.kwargs["BLOCK"] * c.num_stages for c in configs if c.num_warps <= 32] == [128]
torch.ones(2).cuda() + 1"""
    gate(code, "--have", "triton-ascend", exit_code=0)


@pytest.mark.parametrize(
    ("ending", "is_blamed"),
    [
        ("raise KeyError('a typo')", False),
        ("y = flash_attn.func(x)\n{}['a typo']", False),
        ("flash_attn.BLOCK + 1", True),
        ("size = flash_attn.size()\nhalf = size\nrange(half)", True),
        ("y = flash_attn.func(x)\nz = y * 2\nz.view(3)", True),
        ("def f(option):\n  return 1 < option\nf(flash_attn.LIMIT)", True),
    ],
)
def test_a_stub_is_blamed_only_for_an_error_that_it_reached(ending, is_blamed):
    verdict = gate(f"import torch, flash_attn\nx = torch.ones(2).cuda() + 1\n{ending}", exit_code=1 if is_blamed else 2)
    assert ("stub in place of flash_attn" in verdict["failure"]) is is_blamed


WORK = (
    "\nnet = torch.nn.Linear(2, 2).to(device)\nfor _ in range(2):\n    net(torch.ones(2).to(device)).sum().backward()"
)
SEEDS = (
    "import torch, torch_npu\nprint(torch.cuda.is_available())\nif torch.cuda.is_available(): torch.manual_seed(0)\n"
)


@pytest.mark.parametrize(
    "choice",
    [
        "device = 'cuda' if torch.cuda.is_available() else 'cpu'  # blocks",
        "has_gpu = torch.cuda.device_count() > 0  # blocks\ndevice = 'cuda:0' if has_gpu else 'cpu'",
        "device = 'cpu'\nif torch.cuda.is_available():  # blocks\n    device = 'cuda'",
        "def pick():\n    return 'cuda' if torch.cuda.is_available() else 'cpu'  # blocks\ndevice = pick()",
        "torch.ones(1).npu() + 1\ndevice = 'cuda' if torch.cuda.is_available() else 'cpu'  # blocks",
        "device = 'cpu'",
        "device = torch.accelerator.current_accelerator()",
        "device = 'cuda' if torch.cuda.is_available() else 'npu'",
    ],
)
def test_a_job_that_wanted_a_card_and_computed_on_the_host_blocks_where_it_chose(choice):
    code = SEEDS + choice + WORK
    assert lines(gate(code, exit_code=len(marked(code)))) == marked(code)


def test_a_library_that_chooses_the_host_blocks_at_the_line_that_asks_it(monkeypatch, tmp_path):
    library = "import torch\ndef _choose_auto_accelerator():\n    return 'cuda' if torch.cuda.device_count() else 'cpu'"
    write("site-packages/trainers.py", library)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site-packages"))
    assert lines(gate("import torch, torch_npu, trainers\ndevice = trainers._choose_auto_accelerator()" + WORK)) == [2]


def test_a_job_that_has_gone_past_its_own_test_replaces_no_file_and_a_skip_stays_a_skip():
    code = """import torch, torch_npu, unittest
def main():
    assert torch.cuda.is_available()  # blocks
    open("result.txt", "w").write("new")
    if not torch.cuda.is_available():
        raise unittest.SkipTest
try:
    main()
except (KeyboardInterrupt, unittest.SkipTest):
    torch.ones(2).npu() + 1"""
    result = write("result.txt", "old")
    verdict = gate(code, "--keep-writes")
    assert (lines(verdict), verdict["failure"], result.read_text()) == (marked(code), "", "old")


def test_a_job_that_keeps_to_the_host_with_cuda_too_has_not_been_misled():
    gate("import torch\nhas_gpu = torch.cuda.is_available()\ndevice = 'cpu'" + WORK, exit_code=0)


def test_what_turns_itself_off_without_cuda_is_a_finding():
    code = """import torch, torch_npu
from torch.cuda.amp import GradScaler
x = torch.ones(2).npu() + 1
GradScaler(enabled=True)  # warns
torch.amp.GradScaler()  # warns
GradScaler(enabled=False), torch.amp.GradScaler("npu")
if torch.version.cuda and x.numel():  # warns
    x = x.bfloat16()
is_fused = torch.version.cuda is not None  # warns
print(torch.version.cuda, torch.version.cuda or "none")
if torch.version.cuda:
    print("it has CUDA")"""
    assert lines(gate(code, exit_code=0), blocking=False) == marked(code, "warns")


@pytest.mark.parametrize(
    "start",
    [
        "subprocess.run([sys.executable, 'worker.py'])",
        "subprocess.run([sys.executable, 'exits.py'])",
        "subprocess.Popen([sys.executable, '-m', 'worker']).wait()",
        "os.system(f'{sys.executable} worker.py')",
        "(child := multiprocessing.Process(target=lambda: 1 / 0)).start(); child.join()",
    ],
)
def test_a_child_that_dies_before_it_imports_torch_is_no_pass(start):
    write("worker.py", "import a_package_that_is_not_installed\nimport torch")
    write("exits.py", "raise SystemExit(2)\nimport torch")
    gate(f"import multiprocessing, os, subprocess, sys\n{start}\nimport torch\ntorch.ones(2).cuda() + 1", exit_code=2)


def test_a_daemon_that_the_program_stops_is_no_failure():
    code = """import multiprocessing, time, torch
sampler = multiprocessing.Process(target=time.sleep, args=(600,), daemon=True)
sampler.start()
torch.ones(2).cuda() + 1
sampler.terminate(), sampler.join()"""
    gate(code, exit_code=0)


def test_a_library_that_only_finds_the_stub_of_a_package_has_no_finding(monkeypatch, tmp_path):
    write("site-packages/prober.py", "import importlib.util\nif importlib.util.find_spec('apex'):\n    import apex")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site-packages"))
    assert lines(gate("import torch, apex\nimport prober\ntorch.ones(2).cuda() + 1")) == [1]


def test_the_memory_of_a_run_that_was_cut_short_is_a_least_amount():
    code = "import torch\nparts = [torch.zeros(2**28, device='cuda') for _ in range(200)]"
    options = ("-t", "910B", "--no-weights", "--max-calls", 10)
    assert "take at least 10.0 GiB" in opcheck("gate", write("m.py", code), *options).stdout
    verdict = opcheck_json("gate", "m.py", *options, "--memory", "1GB", code=1)
    assert verdict["targets"][0]["peak_may_be_higher"] and "needs at least 10.0 GiB" in verdict["causes"][0]["says"]


def test_the_checklist_names_the_line_that_must_change():
    write("settings.py", "import torch\nDEVICE = torch.device('cuda' if torch.cuda.is_available() else 'cpu')")
    code = "import torch\nfrom settings import DEVICE as device\ntorch.ones(2).to('cuda')" + WORK
    places = [place for step in gate(code, exit_code=0)["checklist"] for place in step["places"]]
    assert sorted((place["file"], place["line"]) for place in places) == [("m.py", 3), ("settings.py", 2)]


def test_the_checklist_does_not_advise_what_stops_the_program():
    code = """import torch
assert torch.cuda.is_available()
torch.linalg.det(torch.eye(3, dtype=torch.float64))
net = torch.jit.script(torch.nn.Linear(2, 2))
assert isinstance(net, torch.jit.ScriptModule)"""
    verdict = gate(code)
    assert [finding["op"] for finding in verdict["findings"]] == ["torch.jit.script"]
    assert verdict["checklist"] and "transfer_to_npu" not in str(verdict["checklist"])
    assert any(note.startswith("do not use transfer_to_npu") for note in verdict["notes"])


def test_a_target_with_too_few_answers_does_not_hide_the_others():
    empty = '{"name": "x", "device": "npu", "evidence": "measured", "origin": "probed", "environment": {}, "ops": {}}'
    write("x.json", f'{{"format": 1, "targets": [{empty}]}}')
    write("m.py", "import torch\ntorch.ones(2).npu().relu()")
    printed = opcheck("gate", "m.py", "-t", "910B,x.json", "--output", "v.xml", code=2).stdout
    assert " ".join(printed.split()).endswith("; on atlas-a2, nothing blocks.")


@pytest.mark.parametrize("start", ["import torch", "import torch, torch_npu"])
def test_max_seconds_bounds_a_run_on_the_host(start):
    code = f"""{start}, time
device = "cuda" if torch.cuda.is_available() else "cpu"
while True:
    torch.ones(2, device=device) + 1
    time.sleep(0.05)"""
    verdict = gate(code, "--max-seconds", 0.3, exit_code=int("npu" in start))
    assert any("was stopped after" in note for note in verdict["notes"])


SCANNED = """import os, shutil, subprocess, torch
from kernels import get_kernel
import torchrec  # warns
import torchcodec  # warns
import cuequivariance_torch  # warns
from torch_scatter import scatter_max  # warns
torch.set_default_tensor_type("torch.cuda.FloatTensor")  # blocks
torch.set_default_tensor_type(torch.cuda.HalfTensor)  # blocks
torch.set_default_tensor_type(torch.DoubleTensor)
get_kernel("kernels-community/flash-attn3")  # blocks
get_kernel("kernels-community/activation")  # warns
torch.cuda._compile_kernel("", "f")  # blocks
torch._scaled_mm(a, b, s, s)  # blocks
subprocess.check_output(["nvidia-smi", "-L"])  # blocks
os.popen("nvidia-smi --query-gpu=name | head")  # warns
print("nvidia-smi"), shutil.which("nvidia-smi"), log("nvidia-smi was not found")
onnxruntime.InferenceSession(path, providers=["CUDAExecutionProvider"])  # warns
has_cuda = "CUDAExecutionProvider" in onnxruntime.get_available_providers()
def crashes():
    capability = torch.cuda.get_device_capability()  # blocks
    return capability >= (8, 0)
def tests_it():
    capability = torch.cuda.get_device_capability()
    return capability is not None and capability >= (8, 0)
def catches_it():
    try:
        major, _ = torch.cuda.get_device_capability()
        print(1), print(2)
        print(3)
        print(major)
    except Exception:
        return None
"""


def test_a_scan_knows_what_a_run_knows():
    write("project/m.py", SCANNED)
    write("project/requirements.txt", "onnxruntime-gpu")
    findings = opcheck_json("gate", "project", "-t", "910B", code=1)["findings"]
    in_source = [finding for finding in findings if finding["file"].endswith(".py")]
    assert sorted({finding["line"] for finding in in_source if finding["blocking"]}) == marked(SCANNED)
    assert sorted({finding["line"] for finding in in_source if not finding["blocking"]}) == marked(SCANNED, "warns")
    assert [finding["op"] for finding in findings if finding not in in_source] == ["onnxruntime_gpu"]
