import torch
from lifting import lift

positions = lift("src/diffusers/models/embeddings.py").FluxPosEmbed(10000, [8, 8])
print(positions(torch.rand(4, 2).cuda())[0].sum())
