"""`one_rank.py BACKEND DEVICE`: a data-parallel job's only rank."""

import os
import sys

import torch
import torch.distributed as dist
from torch import nn

device = torch.device(sys.argv[2], 0)
dist.init_process_group(sys.argv[1], init_method=f"file://{os.getcwd()}/store", rank=0, world_size=1)
group = dist.new_group([0], backend=sys.argv[1])
model = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.GELU()).to(device)
model = nn.parallel.DistributedDataParallel(model, device_ids=[0], output_device=0)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for _ in range(3):
    loss = model(torch.randn(3, 4, device=device)).sum()
    loss.backward()
    optimizer.step()
dist.all_reduce(loss.detach(), group=group)
dist.barrier(device_ids=[0])
dist.destroy_process_group()
