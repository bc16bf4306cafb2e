import torch
from lifting import lift

wan = lift("diffsynth/models/wan_video_dit.py")
print(wan.rope_apply(torch.randn(1, 4, 16).cuda(), wan.precompute_freqs_cis(8, 4)[:, None].cuda(), 2).sum())
