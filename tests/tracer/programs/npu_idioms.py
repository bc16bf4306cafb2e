"""What NPU scripts do."""

import torch
import torch_npu
from torch_npu.contrib import transfer_to_npu  # noqa: F401
from torch_npu.npu import amp

assert torch.npu.is_available() and torch_npu.npu.device_count() == 1
torch.npu.set_device("npu:0")
torch.npu.set_compile_mode(jit_compile=False)
host = torch.ones(2, 4)
for x in (host.npu(), host.npu(0), host.to("npu"), host.to(torch.device("npu:0")), torch.ones(2, 4, device="npu")):
    assert x.device.type == "npu" and x.is_npu and x.is_cuda and not x.cpu().is_npu
    assert torch.zeros(1, device=x.device).is_npu

model = torch.nn.Linear(4, 3).npu()
assert torch.nn.Linear(1, 1).to("npu:0").weight.is_npu
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
scaler = amp.GradScaler()
for context in (torch.autocast("npu", dtype=torch.float16), amp.autocast(), torch.autocast(device_type="npu")):
    with context:
        out = model(x)
    assert out.dtype == torch.float16
    scaler.scale(out.float().mean()).backward()
    scaler.step(optimizer)
    scaler.update()
torch.optim.AdamW(model.parameters()).step()
if torch.__version__ >= "2.3":
    torch.amp.GradScaler("npu").scale(x)
torch.npu.synchronize()
print("all idioms ran")
