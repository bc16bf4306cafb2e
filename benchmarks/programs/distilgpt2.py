"""`distilgpt2.py train|generate|narrow STEPS [mode]`. It prints how long each step took.

Before each step it waits for a line of input, or for the end of it, so that several runs can take turns.

`narrow` generates with the same calls on tiny tensors, so that they compute almost nothing. With `mode`, the steps run
under a function mode that does nothing, which is the least that any tracer of this kind costs.
"""

import sys
import time

import torch
from transformers import AutoConfig, AutoModelForCausalLM


class DoNothing(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        return function(*args, **kwargs) if kwargs else function(*args)


torch.manual_seed(0)
device = "cuda" if torch.cuda.is_available() else "cpu"
name = "distilbert/distilgpt2"
if sys.argv[1] == "narrow":
    model = AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(name, n_embd=12)).eval().to(device)
else:
    model = AutoModelForCausalLM.from_pretrained(name).to(device)
for parameter in model.parameters():  # the plain run would compute from the mapped file, which can be slower
    parameter.data = parameter.data.clone()
optimizer = torch.optim.AdamW(model.parameters(), foreach=False)  # the same work on either device
if sys.argv[3:] == ["mode"]:
    DoNothing().__enter__()
print("seconds 0", flush=True)  # the start-up is over
for _ in range(int(sys.argv[2])):
    sys.stdin.readline()
    started = time.perf_counter()
    ids = torch.randint(1000, (1, 64), device=device)
    if sys.argv[1] == "train":
        model.train()(ids, labels=ids).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    else:
        model.generate(ids, attention_mask=torch.ones_like(ids), min_new_tokens=20, max_new_tokens=20, pad_token_id=0)
    print("seconds", time.perf_counter() - started, flush=True)
sys.stdin.readline()  # leaving takes time too, which must not fall into another run's step
