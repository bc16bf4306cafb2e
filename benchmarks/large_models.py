"""Full-size models without weights, against the same architectures run small with real values. It needs transformers.

The sizes are those that the makers of Llama 3 70B, Mixtral 8x7B and Qwen3 32B have published.
"""

import json
import tempfile
from pathlib import Path

from measure import OPCHECK, cost_of

import opcheck

FIELDS = ("vocab_size", "hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads", "head_dim")
MODELS = {
    "llama": (128_256, 8192, 28_672, 80, 64, 128),
    "mixtral": (32_000, 4096, 14_336, 32, 32, 128),
    "qwen3": (151_936, 5120, 25_600, 64, 64, 128),
}
SMALL = (256, 128, 128, 2, 16, 8)
# Given as a script, the program behind --model runs with real values.
PROGRAM = Path(opcheck.__file__).parent / "tracer" / "launch" / "model.py"
GATE = [OPCHECK, "gate", "--target", "atlas-a2", "--format", "json"]


def saved(folder, kind, sizes):
    config = {
        "model_type": kind,
        "dtype": "bfloat16",
        "num_key_value_heads": 8,
        **dict(zip(FIELDS, sizes, strict=True)),
    }
    Path(folder, "config.json").write_text(json.dumps(config))
    return folder


def summary(cost):
    verdict = json.loads(cost.output)
    return verdict["checked"], {(f["op"], f["dtype"], f["status"], f["phase"]) for f in verdict["findings"]}


for kind, sizes in MODELS.items():
    with tempfile.TemporaryDirectory() as folder:
        small = cost_of([*GATE, PROGRAM, "--", saved(folder, kind, SMALL), "", "", ""])
        large = cost_of([*GATE, "--model", saved(folder, kind, sizes)])
    peak = json.loads(large.output)["targets"][0]["peak_bytes"] / 2**30
    print(f"{kind}: {large.seconds / small.seconds:.1f}x the small run, {large.seconds:.0f} s,", end=" ")
    print(f"{large.all_megabytes:.0f} MB; a card would hold {peak:.0f} GiB")
    print(f"  calls and findings, full size: {summary(large)}\n  small, with real values:       {summary(small)}")
