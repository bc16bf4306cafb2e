import torch
from lifting import lift

embed = lift("src/diffusers/models/embeddings.py").get_1d_rotary_pos_embed
print(embed(8, torch.rand(4).cuda(), use_real=True, freqs_dtype=torch.float64)[0].sum())
