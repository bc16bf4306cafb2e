"""Public reports of failed ports, each cut down to a script and its fix. The expected verdicts are model-labelled."""

import pytest
from helpers import alarms, gated, marked

NPU = "import torch, torch_npu\nimport torch.nn.functional as F\n"
ANY = "import torch\nimport torch.nn.functional as F\n"
GROUP = """torch.distributed.init_process_group("{}", store=torch.distributed.HashStore(), rank=0, world_size=1){}
torch.distributed.all_reduce(torch.ones(2).npu() + 1)
torch.distributed.destroy_process_group()
"""
# For each report: the target, the lines that both scripts start with, the faulty lines, and the fixed ones.
CASES = {
    "wangshuai09/vllm#1": (
        "atlas-a2",
        NPU + "x = torch.rand(4).npu()\n",
        'x * torch.arange(4.0, device="cuda")  # api error',
        "x * torch.arange(4.0, device=x.device)",
    ),
    "RLinf/RLinf#1525": (
        "atlas-a2",
        NPU + "layer, x = torch.nn.Linear(4, 4).npu(), torch.rand(4).npu()\n",
        'with torch.autocast("cuda", torch.bfloat16):  # api warning\n    assert layer(x).dtype == torch.float32',
        'with torch.autocast("npu", torch.bfloat16):\n    assert layer(x).dtype == torch.bfloat16',
    ),
    "modelscope/ms-swift#1165": ("atlas-a2", NPU, GROUP.format("nccl", "  # api error"), GROUP.format("hccl", "")),
    "huggingface/transformers#36618": (
        "atlas-a2",
        NPU + "q = torch.rand(1, 4, 2, 8).half().npu() + 1\n",
        "from flash_attn import flash_attn_func  # package error\nassert flash_attn_func(q, q, q).shape == q.shape",
        "F.scaled_dot_product_attention(q, q, q)",
    ),
    "sgl-project/sglang#14159": (
        "atlas-a2",
        NPU + "image = torch.rand(1024).npu() + 1\n",
        "image.view([2] * 10).movedim(4, 1).reshape(16, -1)  # limit error",
        "image.view(8, *[2] * 7).movedim(4, 1).reshape(16, -1)",
    ),
    "advimman/lama#360": (
        "cuda",
        ANY + "x = torch.rand(1, 2, 12, 16).half().cuda()\n",
        "torch.fft.rfftn(x, dim=(-2, -1))  # limit error",
        "torch.fft.rfftn(x.float(), dim=(-2, -1)), torch.fft.rfft(x), torch.fft.rfft2(x, s=(8, 16))",
    ),
    "pytorch/pytorch#143864": (
        "mps",
        ANY + 'x = torch.rand(1, 2, 10, 10).to("mps")\n',
        "F.adaptive_avg_pool2d(x, 7)  # limit error",
        "F.adaptive_avg_pool2d(x, 5), torch.nn.AdaptiveAvgPool2d((1, 1))(x)",
    ),
    "QwenAudio/CosyVoice#1937": (
        "atlas-a2",
        NPU + "x = torch.rand(1, 2, 960).npu()\n",
        'F.interpolate(x, scale_factor=1 / 480, mode="linear")  # limit warning',
        'F.interpolate(x, scale_factor=1 / 4, mode="linear"), F.interpolate(x, 1920, mode="linear")',
    ),
    "opendatalab/MinerU#1695": (
        "atlas-a2",
        NPU + "boxes = torch.rand(2, 4).npu() + 1\n",
        """with torch.library._scoped_library("torchvision", "FRAGMENT") as library:
    library.define("nms.stand_in(Tensor boxes) -> Tensor")
    library.impl("nms.stand_in", lambda boxes: torch.zeros(1, dtype=torch.int64), "CPU")
    torch.ops.torchvision.nms.stand_in(boxes)  # operator warning""",
        "",
    ),
    "vllm-project/vllm-ascend#16865": (
        "atlas-a2",
        NPU + "experts = torch.tensor([2, 0, 1], dtype=torch.int32).npu()\n",
        "experts.argsort()  # speed slow",
        "experts.float().argsort()",
    ),
    "vllm-project/vllm-omni#755": (
        "atlas-a2",
        NPU + "q = torch.rand(1, 2, 4, 8).bfloat16().npu()\n",
        "torch.ops.aten._scaled_dot_product_efficient_attention(q, q, q, None, True)  # operator error",
        "F.scaled_dot_product_attention(q, q, q)",
    ),
    "Comfy-Org/ComfyUI#9263": (
        "mps",
        ANY + 'weight = torch.rand(4).to(torch.float8_e4m3fn)\ntorch.ones(2, device="mps") + 1\n',
        'weight.to("mps")  # operator error',
        'weight.half().to("mps")',
    ),
    "verl-project/verl#3222": (
        "atlas-a2",
        NPU + "scores = torch.rand(4, 4).npu().softmax(-1)\n",
        'kept = scores.to("cpu", non_blocking=True)  # device warning\n'
        + "torch.cuda.is_available() and torch.cuda.synchronize()\nkept.sum().item()",
        'kept = scores.to("cpu", non_blocking=True)\ntorch.npu.synchronize()\nkept.sum().item()',
    ),
    "InternLM/xtuner#1774": (
        "atlas-a2",
        NPU + "lengths, rates = torch.tensor([0, 8]), torch.rand(4, 1).npu()\n",
        "rates @ torch.arange(8.0).to(lengths.device)[None]  # device error",
        "rates @ torch.arange(8.0).to(rates.device)[None]",
    ),
    "vllm-project/vllm-omni#4992": (
        "atlas-a2",
        NPU + "x, gain = torch.rand(2, 32), torch.ones(32)\nx.npu() * 2\n",
        "torch_npu.npu_rms_norm(x, gain)  # device error",
        "torch_npu.npu_rms_norm(x.npu(), gain.npu())",
    ),
    "Ascend/pytorch torch-optim.md": (
        "atlas-a2",
        NPU
        + "weight, scaler = torch.ones(2).npu().requires_grad_(), torch.npu.amp.GradScaler()\n"
        + "scaler.scale(weight.sum()).backward()\n",
        "scaler.step(torch.optim.AdamW([weight], fused=True))  # limit error",
        "scaler.step(torch.optim.AdamW([weight]))",
    ),
    "Ascend/pytorch ToKernelNpu.cpp": (
        "atlas-a2",
        ANY + 'net, x = torch.nn.Conv2d(3, 4, 3).cuda(), torch.rand(1, 3, 8, 8, device="cuda")\n',
        "net.to(memory_format=torch.channels_last)  # limit error\nnet(x)",
        "net(x)",
    ),
}


@pytest.mark.parametrize("report", CASES)
def test_a_report_is_foretold_at_its_line_and_its_fix_is_clean(report):
    target, start, faulty, fixed = CASES[report]
    speed = "# speed" in faulty
    verdict = gated(start + faulty, target, speed=speed)
    assert alarms(verdict) == marked(start + faulty) and verdict.exit_code == ("error" in faulty)
    assert all(finding.fix and finding.source for finding in verdict.findings)
    clean = gated(start + fixed, target, speed=speed)
    assert (clean.findings, clean.exit_code) == ((), 0)
