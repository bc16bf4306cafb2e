"""Writes two shards of random tokens, where the project's `pretokenize` would."""

from pathlib import Path

import numpy as np

folder = Path("up/data/TinyStories_all_data")
folder.mkdir(parents=True, exist_ok=True)
for shard in range(2):
    np.random.default_rng(shard).integers(0, 32000, 50_000, dtype=np.uint16).tofile(folder / f"data{shard}.bin")
