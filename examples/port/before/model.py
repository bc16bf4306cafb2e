"""One attention layer with rotary positions."""

import numpy as np
import torch
from flash_attn import flash_attn_func
from torch import nn


class Attention(nn.Module):
    def __init__(self, length=16, heads=2, width=8):
        super().__init__()
        self.heads = heads
        self.project = nn.Linear(heads * width, heads * width)
        angles = np.outer(np.arange(length), 10000 ** -np.linspace(0, 1, width // 2))
        self.angles = torch.from_numpy(angles)

    def forward(self, x):
        x = self.project(x).unflatten(-1, (self.heads, -1))
        angles = self.angles.to(x.device).repeat_interleave(2, dim=-1)[:, None]
        swapped = torch.stack((-x[..., 1::2], x[..., ::2]), dim=-1).flatten(-2)
        x = x * angles.cos().to(x.dtype) + swapped * angles.sin().to(x.dtype)
        return flash_attn_func(x, x, x, causal=True)
