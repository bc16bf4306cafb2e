import torch
from lifting import lift

misc, layer = lift("util/misc.py"), torch.nn.Linear(8, 8).cuda()
torch.distributed.init_process_group("nccl", store=torch.distributed.HashStore(), rank=0, world_size=1)
optimizer, meter = torch.optim.AdamW(layer.parameters()), misc.SmoothedValue()
for _ in range(2):
    (loss := layer(torch.ones(8).cuda()).sum()).backward()
    optimizer.step()
    meter.update(loss.item())
meter.synchronize_between_processes()
