"""rotary.py with its fix: the angles become float32 before they leave the host."""

import numpy as np
import torch
from torch import nn


def rotate(x, angles):
    angles = angles.repeat_interleave(2, dim=-1)
    swapped = torch.stack((-x[..., 1::2], x[..., ::2]), dim=-1).flatten(-2)
    return x * angles.cos().float() + swapped * angles.sin().float()


# NumPy's default dtype is float64.
angles = torch.from_numpy(np.outer(np.arange(16), 10000 ** -np.linspace(0, 1, 4))).float()
layer = nn.Linear(8, 8).cuda()
x = rotate(layer(torch.randn(2, 16, 8, device="cuda")), angles.cuda())
nn.functional.scaled_dot_product_attention(x, x, x).mean().backward()
torch.optim.AdamW(layer.parameters()).step()
