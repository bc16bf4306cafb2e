"""Tracing distilgpt2 against running it plainly, and the memory at ten times the steps. It needs transformers."""

import statistics
import tempfile
from pathlib import Path

from measure import OPCHECK, PROGRAMS, PYTHON, compare

script = PROGRAMS / "distilgpt2.py"
with tempfile.TemporaryDirectory() as folder:
    trace = [OPCHECK, "trace", script, "--target", "npu", "--output", Path(folder, "trace.json"), "--"]
    for job in ("train", "generate"):
        plain, traced = Path(folder, f"{job}-plain"), Path(folder, f"{job}-traced")
        compare(
            {f"{job}, plain": [PYTHON, script, job, 5, plain], f"{job}, traced": [*trace, job, 5, traced]}, rounds=3
        )
        before, after = (statistics.median(map(float, log.read_text().split())) for log in (plain, traced))
        print(f"{job + ', the steps alone':34} {after / before:5.2f}x")
    compare({f"train, traced, {steps} steps": [*trace, "train", steps, traced] for steps in (5, 50)}, rounds=1)
