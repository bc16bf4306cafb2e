"""Writes where 950 users have been, in the form of Gowalla."""

import random
from pathlib import Path

random.seed(0)
folder = Path("up/data/gowalla")
for file in folder.glob("*.npz"):
    file.unlink()
for split, count in (("train", 20), ("test", 4)):
    rows = (" ".join(map(str, [user, *random.sample(range(500), count)])) for user in range(950))
    (folder / f"{split}.txt").write_text("\n".join(rows) + "\n")
