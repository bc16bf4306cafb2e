"""Trains the layer for two steps, on random data."""

import torch
import torch_npu
from model import Attention
from torch_npu.contrib import transfer_to_npu

model = Attention().cuda()
optimizer = torch.optim.AdamW(model.parameters())
for _ in range(2):
    with torch.autocast("cuda", torch.bfloat16):
        loss = model(torch.randn(4, 16, 16, device="cuda")).square().mean()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
