"""Writes random images in the files of MNIST, so that nothing is downloaded."""

import random
import struct
from pathlib import Path

folder = Path("up/data/mnist/MNIST/raw")
folder.mkdir(parents=True, exist_ok=True)
for split in ("train", "t10k"):
    images = struct.pack(">4i", 2051, 640, 28, 28) + random.randbytes(640 * 28 * 28)
    (folder / f"{split}-images-idx3-ubyte").write_bytes(images)
    (folder / f"{split}-labels-idx1-ubyte").write_bytes(struct.pack(">2i", 2049, 640) + bytes(640))
