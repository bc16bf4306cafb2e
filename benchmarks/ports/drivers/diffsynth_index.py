import torch
from lifting import lift

embedder = lift("diffsynth/models/z_image_dit.py").RopeEmbedder()
print(torch.view_as_real(embedder(torch.ones(4, 3, dtype=torch.int32).cuda())).sum())
