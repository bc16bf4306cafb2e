"""Tracing distilgpt2 against running it plainly, and the memory at ten times the steps. It needs transformers."""

import statistics
import tempfile
from pathlib import Path

from measure import OPCHECK, PROGRAMS, PYTHON, compare

script = PROGRAMS / "distilgpt2.py"
with tempfile.TemporaryDirectory() as folder:
    trace = [OPCHECK, "trace", script, "--target", "npu", "--output", Path(folder, "trace.json"), "--"]
    for job, rounds in (("train", 5), ("generate", 21), ("narrow", 5)):
        plain, traced = Path(folder, f"{job}-plain"), Path(folder, f"{job}-traced")
        compare({f"{job}, plain": [PYTHON, script, job, 5, plain], f"{job}, traced": [*trace, job, 5, traced]}, rounds)
        before, after = (list(map(float, log.read_text().split())) for log in (plain, traced))
        ratios = [traced_steps / plain_steps for plain_steps, traced_steps in zip(before, after, strict=True)]
        spread = f"({min(ratios):.2f} to {max(ratios):.2f})"
        times = f"{statistics.median(before):.2f} s plain, {statistics.median(after):.2f} s traced"
        print(f"{job + ', the steps alone':34} {statistics.median(ratios):5.2f}x {spread} {times}")
    compare({f"train, traced, {steps} steps": [*trace, "train", steps, traced] for steps in (5, 50)}, rounds=1)
