"""The peak that one process gives as the first of several ranks, against that of real ranks. It needs transformers.

It ends with a fine-tune of Llama 3 8B on 64 ranks. The sizes are those that its makers have published.
"""

import contextlib
import json
import tempfile
from pathlib import Path

from measure import OPCHECK, PROGRAMS, cost_of

GATE = [OPCHECK, "gate", "--target", "910B", "--format", "json"]
FIELDS = ("vocab_size", "hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads")


def saved(name, sizes):
    config = {"model_type": "llama", "num_key_value_heads": 8, **dict(zip(FIELDS, sizes, strict=True))}
    Path(name).mkdir()
    Path(name, "config.json").write_text(json.dumps(config))
    return name


def torchrun(ranks, *program):
    return ["--", "torchrun", "--standalone", f"--nproc_per_node={ranks}", *program]


def peak_of(cost):
    return json.loads(cost.output)["targets"][0]["peak_bytes"]


with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
    small = PROGRAMS / "finetune.py", saved("small", (4096, 512, 2048, 4, 8)), 256
    for name, program in (("FSDP2", small), ("DDP", (*small, "ddp"))):
        for ranks in (2, 4):
            real = cost_of([*GATE, *torchrun(ranks, *program)])
            played = cost_of([*GATE, "--ranks", ranks, *torchrun(ranks, *program)])
            print(f"{name}, {ranks} ranks: the peak is {peak_of(played) / peak_of(real):.3f}x,", end=" ")
            print(f"in {played.seconds / real.seconds:.2f}x the time", flush=True)
    large = PROGRAMS / "finetune.py", saved("large", (128_256, 4096, 14_336, 32, 32)), 4096
    cost = cost_of([*GATE, "--no-weights", "--ranks", 64, *torchrun(8, *large)])
print(f"8B on 64 ranks: {peak_of(cost) / 2**30:.1f} GiB on a card; {cost.seconds:.0f} s, {cost.all_megabytes:.0f} MB")
