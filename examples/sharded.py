"""For torchrun: FSDP2 on any accelerator. It adds up its loss over the ranks in float64, which HCCL refuses."""

import os

import torch
import torch.distributed as dist
from torch.distributed.fsdp import fully_shard

torch.accelerator.set_device_index(int(os.environ["LOCAL_RANK"]))
device = torch.accelerator.current_accelerator()
dist.init_process_group(dist.get_default_backend_for_device(device))
model = fully_shard(torch.nn.Linear(64, 64))
loss = model(torch.randn(8, 64, device=device)).square().mean()
loss.backward()
torch.optim.AdamW(model.parameters()).step()
dist.all_reduce(torch.tensor(loss.item(), dtype=torch.float64, device=device))
dist.destroy_process_group()
