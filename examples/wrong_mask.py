"""A port with a common mistake. It runs on both devices, and its attention looks into the future on an NPU."""

import torch

on_npu = hasattr(torch, "npu") and torch.npu.is_available()
device = "npu" if on_npu else "cuda"
q, k, v = torch.randn(3, 2, 4, 16, 64).to(device, torch.float16)
seen = torch.ones(16, 16, dtype=torch.bool, device=device).tril()
if on_npu:
    y = torch.ops.npu.npu_fusion_attention(q, k, v, 4, "BNSD", atten_mask=seen, scale=0.125)[0]
else:
    y = torch.nn.functional.scaled_dot_product_attention(q, k, v, seen)
print(y.float().square().mean().item())
