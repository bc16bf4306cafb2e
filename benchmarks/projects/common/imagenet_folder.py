"""Writes ./imagenet, with enough small random images for three batches on each of eight ranks."""

from pathlib import Path

import numpy as np
from PIL import Image

random = np.random.default_rng(0)
for split, count in (("train", 1600), ("val", 64)):
    for label in "ab":
        (folder := Path("imagenet", split, label)).mkdir(parents=True, exist_ok=True)
        for number in range(count):
            Image.fromarray(random.integers(0, 255, (32, 32, 3), dtype="uint8")).save(folder / f"{number}.jpg")
