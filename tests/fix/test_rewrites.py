"""For each rewrite: inputs with what they become, and inputs that it must leave alone."""

import re
from pathlib import Path

import pytest
import torch
from helpers import write

from opcheck.devices import NPU
from opcheck.fix.definitions import DEFINITIONS, REFERENCE
from opcheck.fix.port import port_of_folder
from opcheck.fix.rewrites import Safety, all_rewrites
from opcheck.tracer.profiles.npu.published import published

HEAD = "import os\nimport torch\nimport torch.distributed as dist\n"
RMS_NORM = """\
class RMSNorm(torch.nn.Module):
    def __init__(self, width):
        self.weight = torch.nn.Parameter(torch.ones(width))
    def forward(self, x):
        return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + self.eps) * self.weight
"""
LAYER = "class A:\n def f(self):\n  self.a = torch.nn.MultiheadAttention(4, 2)\n  "
FLASH, XFORMERS = "from flash_attn import flash_attn_func\n", "import xformers.ops as xops\n"

CHANGED = {
    "device_names": {
        'x.to("cuda")': "x.to(DEVICE_TYPE)",
        "x.to('cuda:1', torch.half)": "x.to(f'{DEVICE_TYPE}:1', torch.half)",
        'device = f"cuda:{rank}"': 'device = f"{DEVICE_TYPE}:{rank}"',
        'torch.device("cuda:%d" % rank)': 'torch.device(f"{DEVICE_TYPE}:%d" % rank)',
        'torch.device("cuda:{}".format(n))': 'torch.device(f"{DEVICE_TYPE}:{{}}".format(n))',
        'torch.device("cuda:" + str(n))': 'torch.device(f"{DEVICE_TYPE}:" + str(n))',
        'torch.autocast("cuda", torch.bfloat16)': "torch.autocast(DEVICE_TYPE, torch.bfloat16)",
        'torch.amp.GradScaler("cuda")': "torch.amp.GradScaler(DEVICE_TYPE)",
        'torch.load(path, "cuda")': "torch.load(path, DEVICE_TYPE)",
        'f(device_map={"": "cuda:0"})': 'f(device_map={"": f"{DEVICE_TYPE}:0"})',
        'p.add_argument("--device", default="cuda")': 'p.add_argument("--device", default=DEVICE_TYPE)',
        'def f(device="cuda"): ...': "def f(device=DEVICE_TYPE): ...",
        'where = "cuda"\nx.to(where)': "where = DEVICE_TYPE\nx.to(where)",
        'a = "cuda" in str(device)': "a = DEVICE_TYPE in str(device)",
        'a = x.device.type == "cuda"': "a = x.device.type == DEVICE_TYPE",
        'a = device.startswith("cuda")': "a = device.startswith(DEVICE_TYPE)",
        'f = {"cuda": a, "cpu": b}[x.device.type]': '{DEVICE_TYPE: a, "cpu": b}',
        'import cuda\nd = "cuda" if cuda.is_available() else "cpu"': "d = DEVICE_TYPE if",
        'f({"device": "cuda"})': 'f({"device": DEVICE_TYPE})',
    },
    "moves": {
        "x.cuda()": "x.to(DEVICE_TYPE)",
        "x.cuda(non_blocking=True)  # fast": "x.to(DEVICE_TYPE, non_blocking=True)  # fast",
        "x.cuda(1)": 'x.to(f"{DEVICE_TYPE}:1")',
        "x.cuda(args.gpu, non_blocking=True)": "x.to(card_device(args.gpu), non_blocking=True)",
        "f(x.cuda()).cuda()": "f(x.to(DEVICE_TYPE)).to(DEVICE_TYPE)",
        "a = not x.is_cuda": "a = not (x.device.type == DEVICE_TYPE)",
    },
    "device_module": {
        "torch.cuda.synchronize()": "DEVICE_MODULE.synchronize()",
        "with torch.cuda.amp.autocast(): ...": "with DEVICE_MODULE.amp.autocast(): ...",
        "from torch.cuda.amp import GradScaler\ns = GradScaler()": "s = DEVICE_MODULE.amp.GradScaler()",
        "from torch.cuda import amp\nwith amp.autocast(): ...": "with DEVICE_MODULE.amp.autocast(): ...",
        "import torch as th\nth.cuda.set_device(0)": "DEVICE_MODULE.set_device(0)",
        "T = torch.cuda.FloatTensor": "T = DEVICE_MODULE.FloatTensor",
    },
    "backend": {
        'dist.init_process_group("nccl")': "dist.init_process_group(COLLECTIVE_BACKEND)",
        "f(backend=dist.Backend.NCCL)": "f(backend=COLLECTIVE_BACKEND)",
        "args.dist_backend = 'nccl'": "args.dist_backend = COLLECTIVE_BACKEND",
        'dist.init_process_group("cpu:gloo,cuda:nccl")': '(f"cpu:gloo,{DEVICE_TYPE}:{COLLECTIVE_BACKEND}")',
    },
    "guards": {
        "a = torch.cuda.get_device_capability()[0] >= 8": "a = device_capability()[0] >= 8",
        "a = torch.cuda.get_device_properties(0).major": "a = device_capability(0)[0]",
        "a = float(torch.version.cuda)": 'a = float(torch.version.cuda or "0.0")',
        'a = torch.version.cuda.split(".")': 'a = (torch.version.cuda or "0.0").split(".")',
        "a = torch.backends.cudnn.version() > 8": "a = (torch.backends.cudnn.version() or 0) > 8",
        "class TrainingConfig:\n    tf32: bool = True": 'tf32: bool = DEVICE_TYPE != "npu"',
        "TrainingArguments(tf32=True)": 'TrainingArguments(tf32=DEVICE_TYPE != "npu")',
    },
    "nvtx": {
        "# a\ntorch.cuda.nvtx.range_pop()  # b": '# a\nif DEVICE_TYPE != "npu":\n    torch.cuda.nvtx.range_pop()  # b',
        "from torch.cuda import nvtx\nwith nvtx.range('a'): ...": "with nvtx_range('a'): ...",
    },
    "environment": {
        'os.environ["CUDA_VISIBLE_DEVICES"] = "0,1"': '"] = os.environ["ASCEND_RT_VISIBLE_DEVICES"] = "0,1"',
        'os.environ.setdefault("CUDA_VISIBLE_DEVICES", "1")': 'default("ASCEND_RT_VISIBLE_DEVICES", "1")',
    },
    "launch_scripts": {
        "CUDA_VISIBLE_DEVICES=0,1 python a.py": "CUDA_VISIBLE_DEVICES=0,1 ASCEND_RT_VISIBLE_DEVICES=0,1 python a.py",
        'export CUDA_VISIBLE_DEVICES="$1" # cards': '="$1" ASCEND_RT_VISIBLE_DEVICES="$1" # cards',
        "A=1 NCCL_SOCKET_IFNAME=eth0 \\\n torchrun": "=eth0 HCCL_SOCKET_IFNAME=eth0 \\\n torchrun",
        "export PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True": " PYTORCH_NPU_ALLOC_CONF=expandable_segments:True",
        "CUDA_VISIBLE_DEVICES=${CUDA_VISIBLE_DEVICES:-0} a": "=${ASCEND_RT_VISIBLE_DEVICES:-0} a",
    },
    "tf32_option": {
        "run \\\n --tf32 True \\\n --bf16 True": "--tf32 False \\\n --bf16 True",
        "a --tf32=true": "--tf32=False",
    },
    "attention": {
        "import flash_attn as f\nf.flash_attn_varlen_func(q, k, v, c, c, n, n)": "\nvarlen_attention(q, k, v, c, c,",
        f"if is_there():\n    {FLASH}else:\n    flash_attn_func = None\nflash_attn_func(q, k, v)": "\nattention(q",
        FLASH + "flash_attn_func(q, k, v, causal=True, deterministic=True)": "\nattention(q, k, v, causal=True)",
        "import flash_attn\nflash_attn.flash_attn_qkvpacked_func(x, 0.1)": "\nqkv_attention(x, 0.1)",
        XFORMERS + "xops.memory_efficient_attention(q, k, v, attn_bias=b)": "\nbiased_attention(q, k, v, attn_bias=b)",
        XFORMERS + "xops.memory_efficient_attention(q, k, v, xops.LowerTriangularMask())": "v, None, is_causal=True)",
    },
    "channels_last": {
        "m.to(device, memory_format=torch.channels_last)": "m.to(device)",
        "x.contiguous(memory_format=torch.channels_last)": "x.contiguous()",
        "m.to(memory_format=torch.channels_last)": "m.to(memory_format=torch.contiguous_format)",
    },
    "rms_norm": {RMS_NORM: "return torch.ops.npu.npu_rms_norm(x, self.weight, self.eps)[0]"},
    "attention_weights": {
        LAYER + "return self.a(q, k, v)[0]": "self.a(q, k, v, need_weights=False)[0]",
        LAYER + "y = self.a(q, k, v)\n  y = y[0]  # not the weights": "self.a(q, k, v, need_weights=False)",
        LAYER + "y, _ = self.a(q, k, value=v)": "self.a(q, k, value=v, need_weights=False)",
    },
}
LEFT_ALONE = {
    "device_names": [
        'print("cuda")',
        '"""Runs on cuda."""  # x.to("cuda")',
        'path = os.path.join("build", "cuda")',
        'name = "cuda"',
        'extras = {"cuda": ["cupy"]}',
        'p.add_argument("--cuda", help="cuda")',
        'if mode == "cuda": ...',
        'raise ValueError("cuda:0 is busy")',
        'a = hasattr(torch, "cuda")',
        'device = "npu" if has_npu else "cuda"',
        'is_cuda = device.type == "cuda"\nis_npu = device.type == "npu"',
        'if x.device.type == "cuda":\n    import flash_attn',
        'if x.device.type == "cuda":\n    my_cuda_kernel(x)',
        '@torch.jit.script\ndef f(x):\n    return x.to("cuda")',
        DEFINITIONS["DEVICE_TYPE"].lstrip("$") + '\nfused = DEVICE_TYPE == "cuda"',
    ],
    "moves": [
        "a = args.cuda",
        "class A:\n    def cuda(self): return super().cuda()\nA().cuda()",
        "a = self.is_cuda",
        "if x.is_cuda:\n    _C.forward(x)",
        "x.cuda(*options)",
    ],
    "device_module": [
        "g = torch.cuda.CUDAGraph()",
        "torch.backends.cuda.matmul.allow_tf32 = True",
        "if torch.cuda.is_available():\n    import triton",
        "if torch.cuda.is_available():\n    torch.cuda.CUDAGraph()",
        "torch.cuda.is_available = lambda: False",
        "from numba import cuda\ncuda.synchronize()",
        "def f(torch):\n    torch.cuda.synchronize()",
    ],
    "backend": ['print("nccl")', 'logging.getLogger("nccl")', 'backend = "hccl" if on_npu else "nccl"'],
    "guards": [
        "print(torch.version.cuda)",
        "a = torch.version.cuda is None",
        "a = torch.version.cuda and float(torch.version.cuda) > 11",
        "f(tf32=True)",
    ],
    "nvtx": ["depth = torch.cuda.nvtx.range_push('a')", "import nvtx\nnvtx.mark('a')"],
    "environment": [
        'a = os.environ["CUDA_VISIBLE_DEVICES"]',
        'os.environ["CUDA_VISIBLE_DEVICES"] = "1,0"',
        'os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "backend:cudaMallocAsync"',
        'table["CUDA_VISIBLE_DEVICES"] = "0"',
    ],
    "launch_scripts": [
        "# export CUDA_VISIBLE_DEVICES=0",
        'echo "CUDA_VISIBLE_DEVICES=0" CUDA_VISIBLE_DEVICES=0',
        "cat <<END\nCUDA_VISIBLE_DEVICES=0\nEND",
        "export CUDA_VISIBLE_DEVICES=$(free_card)",
        "export CUDA_VISIBLE_DEVICES=0\nexport ASCEND_RT_VISIBLE_DEVICES=2",
    ],
    "tf32_option": ["# --tf32 True", 'echo "--tf32 True"', "run --tf32 $ON True"],
    "attention": [
        FLASH + "flash_attn_func(q, k, v, window_size=(4, 0))",
        FLASH + "flash_attn_func(q, k, v, **options)",
        "try:\n    " + FLASH + "except ImportError: ...\nflash_attn_func(q, k, v)",
        XFORMERS + "b = xops.fmha.BlockDiagonalMask.from_seqlens(n)\nxops.memory_efficient_attention(q, k, v, b)",
        f"if a:\n    {FLASH}else:\n    flash_attn_func = None\nflash_attn_func and flash_attn_func(q, k, v)",
        "def flash_attn_func(q, k, v): ...\nflash_attn_func(q, k, v)",
    ],
    "channels_last": [
        'norm = LayerNorm(data_format="channels_last")',
        "x.is_contiguous(memory_format=torch.channels_last)",
        "a = args.channels_last",
    ],
    "rms_norm": [
        RMS_NORM.replace("* self.weight", "* (1 + self.weight)"),
        RMS_NORM.replace("* self.weight", "* self.weight * self.scale"),
        RMS_NORM.replace("mean(-1", "mean(1"),
        RMS_NORM.replace("self, x", "self, x, gate"),
    ],
    "attention_weights": [
        LAYER + "y, weights = self.a(q, k, v)",
        LAYER + "return self.a(q, k, v)",
        LAYER + "y = self.a(q, k, v)\n  z = y[0]",
    ],
    # These follow a run's findings, so a folder gives them nothing to do. test_findings.py has their other cases.
    "casts": ["x = torch.ones(2, dtype=torch.float64)"],
    "index_select": ["y = table[index]"],
    "rotation": ["y = x * cos + rotate_half(x) * sin"],
}


def ported(rewrite, code, unsafe=True):
    is_shell = all_rewrites()[rewrite].is_for_shell
    file = write("run.sh" if is_shell else "a.py", ("" if is_shell else HEAD) + code + "\n")
    patch = port_of_folder(Path(), unsafe, []).patch
    return file, patch.after[file.name], {change.rewrite for change in patch.made}


@pytest.mark.parametrize(
    ("rewrite", "code", "wanted"), [(name, *case) for name, cases in CHANGED.items() for case in cases.items()]
)
def test_what_a_rewrite_changes(rewrite, code, wanted):
    is_safe = all_rewrites()[rewrite].safety is Safety.SAFE
    assert is_safe or ported(rewrite, code, unsafe=False)[2] == set()
    file, content, made = ported(rewrite, code)
    assert wanted in content.decode() and made == {rewrite}
    if file.suffix == ".py":
        names = set(re.findall(rf"(?<![.\w])({'|'.join(DEFINITIONS)})\b", content.decode()))
        assert all(re.search(rf"^(def )?{name}\b( =|\()", content.decode(), re.M) for name in names)
        compile(content, "a.py", "exec")
    file.write_bytes(content)
    assert port_of_folder(Path(), True, []).patch.changed == {}


@pytest.mark.parametrize(("rewrite", "code"), [(name, code) for name, cases in LEFT_ALONE.items() for code in cases])
def test_what_a_rewrite_leaves_alone(rewrite, code):
    file, content, _ = ported(rewrite, code)
    assert content.decode() == file.read_text()


def test_every_rewrite_has_inputs_that_it_must_leave_alone():
    assert LEFT_ALONE.keys() == all_rewrites().keys()
    assert all(one.reason for one in all_rewrites().values() if one.safety is not Safety.SAFE)


def test_every_release_of_torch_npu_has_the_members_that_are_taken_as_shared():
    lacking, of_amp = published("releases")["members of torch.npu"], {one for one in NPU.cuda_members if "." in one}
    assert {name for name in NPU.cuda_members - of_amp if lacking.get(name) != ""} == set()
    assert {f"torch_npu.npu.{name}" for name in of_amp} <= set(published("api")["names"])


@pytest.mark.parametrize("shape", [(5, 5, 4), (3, 7, 4), (5, 5, 2)], ids=["square", "with a cache", "grouped heads"])
@pytest.mark.parametrize("causal", [False, True])
def test_the_attention_that_a_patch_defines_follows_flash_attn_s_layout_and_mask(shape, causal):
    queries, keys, heads = shape
    torch.manual_seed(0)
    q, (k, v) = torch.randn(2, queries, 4, 8), torch.randn(2, 2, keys, heads, 8)
    exec(REFERENCE.sub(r"\1", DEFINITIONS["attention"]), scope := {"torch": torch})
    wanted = torch.empty_like(q)
    for row, head in ((row, head) for row in range(queries) for head in range(4)):
        own_k, own_v = (x[:, : row + 1 + keys - queries if causal else keys, head * heads // 4] for x in (k, v))
        weights = ((own_k * q[:, row, head, None]).sum(-1) / 8**0.5).softmax(-1)
        wanted[:, row, head] = (weights[..., None] * own_v).sum(1)
    torch.testing.assert_close(scope["attention"](q, k, v, causal=causal), wanted)
