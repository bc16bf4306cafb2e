"""Fine-tunes a model for a million steps. Its checkpoint is not in this repository."""

import sys

import torch


def train(model):
    optimizer = torch.optim.AdamW(model.parameters())
    for step in range(1, 1_000_001):
        model(torch.randn(8, 4096, device="cuda")).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
        if step % 5000 == 0:
            torch.save(model.state_dict(), "tuned.pt")


@torch.no_grad()
def generate(model):
    spectrum = torch.stft(model(torch.randn(4096, device="cuda")), 64, return_complex=True)
    return torch.istft(spectrum, 64)


model = torch.nn.Linear(4096, 4096).cuda()
model.load_state_dict(torch.load("base.pt"))
if sys.argv[1:] == ["generate"]:
    generate(model)
else:
    train(model)
