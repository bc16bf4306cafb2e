"""Writes 20 small random images with their masks, in the form of VOC."""

from pathlib import Path

import numpy as np
from PIL import Image

folder = Path("up/VOCdevkit/VOC2007")
random = np.random.default_rng(0)
for number in range(20):
    Image.fromarray(random.integers(0, 255, (64, 64, 3), dtype="uint8")).save(folder / f"JPEGImages/{number}.jpg")
    Image.fromarray(random.integers(0, 21, (64, 64), dtype="uint8")).save(folder / f"SegmentationClass/{number}.png")
for split in ("train", "val"):
    (folder / f"ImageSets/Segmentation/{split}.txt").write_text("".join(f"{number}\n" for number in range(20)))
