from types import SimpleNamespace

import torch
from lifting import lift

act = lift("src/lerobot/policies/act/modeling_act.py")
config = SimpleNamespace(dim_model=32, n_heads=2, dim_feedforward=8, dropout=0.0, pre_norm=False)
config.feedforward_activation = "relu"
layers = torch.nn.ModuleList([act.ACTEncoderLayer(config), act.ACTDecoderLayer(config)]).cuda()
optimizer, x = torch.optim.AdamW(layers.parameters()), torch.randn(4, 2, 32).cuda()
for _ in range(2):
    (layers[1](x, layers[0](x)) * x).sum().backward()
    optimizer.step()
