"""What CUDA scripts do, each with what it would see on a real card."""

import copy
import io

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

assert torch.cuda.is_available() and torch.cuda.device_count() >= 1
torch.cuda.set_device(0)
torch.cuda.manual_seed_all(0)
assert torch.cuda.get_device_properties(0).total_memory > 0 and torch.cuda.get_device_capability() >= (7, 0)
device = torch.device("cuda")
host = torch.ones(2, 4)

for x in (
    host.cuda(),
    host.cuda(0, non_blocking=True),
    host.to("cuda"),
    host.to(0),
    host.to(device=device, dtype=torch.float32),
    host.pin_memory().to("cuda:0"),
    torch.ones(2, 4, device=device),
    torch.ones_like(host, device="cuda"),
    torch.as_tensor(host, device="cuda"),
    torch.tensor([[1.0] * 4] * 2, device="cuda"),
    torch.cuda.FloatTensor(2, 4).fill_(1),
    host.type(torch.cuda.FloatTensor),
    host.type("torch.cuda.FloatTensor"),
    host.type_as(host.cuda()),
    host.cuda().new_ones(2, 4),
    copy.deepcopy(host.cuda()),
    host.cuda().t().contiguous().t(),
):
    assert x.is_cuda and x.device == torch.device("cuda:0") and x.get_device() == 0, x.device
    assert x.type() == "torch.cuda.FloatTensor" and isinstance(x, torch.cuda.FloatTensor)
    assert x.cuda() is x and not x.cpu().is_cuda and x.sum().item() == 8
assert not host.is_cuda and not host.copy_(x).is_cuda

with torch.device("cuda"):
    assert nn.Linear(2, 2).weight.is_cuda
torch.set_default_device("cuda")
assert torch.zeros(2).is_cuda
torch.set_default_device(None)
assert not torch.zeros(2).is_cuda

generator = torch.Generator("cuda").manual_seed(1)
assert generator.device.type == "cuda" and isinstance(torch.default_generator, torch.Generator)
assert torch.randn(3, generator=generator, device="cuda").is_cuda

file = io.BytesIO()
torch.save({"x": host}, file)
for location in ("cuda", device):
    file.seek(0)
    assert torch.load(file, map_location=location)["x"].is_cuda

stream, start, end = torch.cuda.Stream(), torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
start.record()
with torch.cuda.stream(stream), torch.cuda.device(0):
    x.record_stream(stream)
torch.cuda.current_stream().wait_stream(stream)
end.record()
torch.cuda.synchronize()
assert start.elapsed_time(end) >= 0

model = nn.Sequential(nn.Linear(4, 4), nn.LayerNorm(4), nn.Linear(4, 3)).to(device)
optimizer = torch.optim.AdamW(model.parameters())
scaler = torch.cuda.amp.GradScaler()
assert scaler.is_enabled() == (torch.__version__ >= "2.3")
with torch.autocast("cuda", dtype=torch.bfloat16):
    logits = checkpoint(model, x, use_reentrant=False)
    assert logits.dtype == torch.bfloat16 and logits.softmax(-1).dtype == torch.float32
    assert (host @ host.t()).dtype == torch.float32
    loss = nn.functional.cross_entropy(logits, torch.tensor([0, 2], device=device))
scaler.scale(loss).backward()
assert model[0].weight.grad.is_cuda and model[0].weight.grad.dtype == torch.float32
scaler.unscale_(optimizer)
nn.utils.clip_grad_norm_(model.parameters(), 1.0)
scaler.step(optimizer)
scaler.update()

with torch.inference_mode():
    assert nn.DataParallel(model)(x).is_cuda
assert torch.compile(model)(x).is_cuda
for (batch,) in torch.utils.data.DataLoader(torch.utils.data.TensorDataset(host), pin_memory=True):
    assert batch.cuda(non_blocking=True).is_cuda
torch.cuda.empty_cache()
print("all idioms ran")
