"""Writes 20 small random images, each with a mask."""

import numpy as np
from PIL import Image

random = np.random.default_rng(0)
for number in range(20):
    Image.fromarray(random.integers(0, 255, (96, 128, 3), dtype="uint8")).save(f"up/data/imgs/{number}.jpg")
    Image.fromarray(random.integers(0, 2, (96, 128), dtype="uint8")).save(f"up/data/masks/{number}_mask.png")
