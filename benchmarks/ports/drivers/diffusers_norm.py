import torch
from lifting import lift

norm = lift("src/diffusers/models/normalization.py").RMSNorm(64, 1e-6).cuda()
norm(torch.randn(2, 4, 64).cuda()).square().sum().backward()
