"""A training step: `small_model.py DEVICE`."""

import sys

import torch
from torch import nn

device = sys.argv[1]
if device == "npu":
    import torch_npu  # noqa: F401


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.norm, self.out = nn.Embedding(50, 8), nn.LayerNorm(8), nn.Linear(8, 50)

    def forward(self, ids):
        hidden = self.norm(self.embed(ids))
        hidden = nn.functional.gelu(hidden)  # the planted fault
        return self.out(hidden[:, -1])


model = Model().to(device)
optimizer = torch.optim.AdamW(model.parameters())
for _ in range(3):
    ids = torch.randint(50, (4, 6)).to(device)
    nn.functional.cross_entropy(model(ids), ids[:, 0]).backward()
    optimizer.step()
