import pickle
from pathlib import Path

import numpy as np

(folder := Path("up/data/tiny")).mkdir(exist_ok=True)
for name in ("train", "val"):
    np.random.default_rng(0).integers(0, 64, 4000).astype(np.uint16).tofile(folder / f"{name}.bin")
(folder / "meta.pkl").write_bytes(pickle.dumps({"vocab_size": 64}))
