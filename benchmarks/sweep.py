"""A whole sweep against PyTorch's own loop, and then a grid at ten times its size."""

import json
import tempfile
from pathlib import Path

from measure import OPCHECK, PROGRAMS, PYTHON, compare

sweep = [OPCHECK, "run", "--matrix", "all", "--device", "cpu"]
compare(
    {
        "get_supported_dtypes loop": [PYTHON, PROGRAMS / "supported_dtypes.py"],
        "opcheck --no-compare": [*sweep, "--no-compare"],
        "opcheck": sweep,
    },
    rounds=3,
)

with tempfile.TemporaryDirectory() as folder:
    grids = {}
    for count in (500, 5000):
        case = {"call": "torch.sin", "cases": [{"args": [{"tensor": [16, 16]}]}]}
        matrix = Path(folder, f"{count}.yaml")
        matrix.write_text(json.dumps({"declare": {f"op{index}": case for index in range(count)}}))
        grids[f"{12 * count:,} cells"] = [OPCHECK, "run", "--matrix", matrix, "--device", "cpu", "--format", "json"]
    compare(grids, rounds=1)
