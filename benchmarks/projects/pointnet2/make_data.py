"""Writes two random clouds of points for each of 40 classes, in the form of ModelNet."""

from pathlib import Path

import numpy as np

folder = Path("up/data/modelnet40_normal_resampled")
classes = [f"shape{number}" for number in range(40)]
clouds = [f"{name}_{number}" for name in classes for number in range(2)]
for cloud in clouds:
    (file := folder / cloud.partition("_")[0] / f"{cloud}.txt").parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(file, np.random.default_rng(0).random((1024, 6)), "%.3f", ",")
for name, lines in (("shape_names", classes), ("train", clouds), ("test", clouds)):
    (folder / f"modelnet40_{name}.txt").write_text("\n".join(lines))
