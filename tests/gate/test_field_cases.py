"""Public bug reports, each cut down to the call that failed. The expected verdicts are model-labelled."""

import pytest
from helpers import gated

CASES = {
    "vllm-project/vllm-omni#4911": (
        ("atlas-a2", "__getitem__", "complex64", "unsupported"),
        "rope = torch.ones(8, 2, dtype=torch.complex64).cuda()\nrope[2:4]\nrope[torch.tensor([1, 4]).cuda()]",
    ),
    "huggingface/diffusers#10428": (
        ("atlas-a2", "repeat_interleave", "float64", "unsupported"),
        'positions = torch.arange(4, dtype=torch.float64, device="cuda")\npositions.repeat_interleave(2)',
    ),
    "sgl-project/sglang#29011": (
        ("atlas-a2", "expm1", "float64", "unsupported"),
        "import numpy\nschedule = torch.from_numpy(numpy.linspace(0, 1, 3))\ntorch.expm1(schedule.cuda())",
    ),
    "vllm-project/vllm-ascend#516": (
        ("atlas-a2", "to.float64", "float32", "downcast"),
        'values = torch.ones(2, device="cuda")\nvalues.to(torch.float64)',
    ),
    "hiyouga/LlamaFactory#4165": (
        ("ascend-910", "to.bfloat16", "int64", "unsupported"),
        'positions = torch.arange(4, device="cuda")\npositions.to(torch.bfloat16)',
    ),
    "Ascend/pytorch#51": (
        ("atlas-a2", "nn.TransformerEncoderLayer", "float32", "fallback"),
        "encoder = torch.nn.TransformerEncoderLayer(4, 2, 8, batch_first=True).cuda().eval()\n"
        'with torch.no_grad():\n    encoder(torch.ones(2, 3, 4, device="cuda"))',
    ),
    "vllm-project/vllm-omni#7361": (
        ("ascend-950", "stft", "float32", "unsupported"),
        'hann = torch.hann_window(8, device="cuda")\n'
        "torch.stft(torch.ones(32).cuda(), 8, window=hann, return_complex=True)",
    ),
    "huggingface/diffusers#12653": (
        ("mps", "arange", "float64", "unsupported"),
        'torch.arange(0, 8, 2, dtype=torch.float64, device="cuda")',
    ),
}


@pytest.mark.parametrize("report", CASES)
def test_a_report_gives_its_status_at_its_line(report):
    (target, op, dtype, status), code = CASES[report]
    verdict = gated(f"import torch\n{code}", target)
    (f,) = (found for found in verdict.findings if found.status != "unknown")
    assert (f.op, f.dtype, f.status, f.target, f.evidence) == (op, dtype, status, target, "documented")
    assert (f.line, verdict.exit_code) == (code.count("\n") + 2, status == "unsupported")
    if op == "expm1":
        assert f.arose.line == 3
