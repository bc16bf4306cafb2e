"""Tracing distilgpt2 against running it plainly, and the memory at ten times the steps. It needs transformers."""

import tempfile
from pathlib import Path

from measure import OPCHECK, PROGRAMS, PYTHON, compare, compare_steps

STEPS = 5
script = PROGRAMS / "distilgpt2.py"
with tempfile.TemporaryDirectory() as folder:
    trace = [OPCHECK, "trace", script, "--target", "npu", "--output", Path(folder, "trace.json"), "--"]
    for job, rounds in (("generate", 15), ("train", 3), ("narrow", 3)):
        commands = {f"{job}, plain": [PYTHON, script, job, STEPS], f"{job}, traced": [*trace, job, STEPS]}
        floor = {f"{job}, idle mode": [PYTHON, script, job, STEPS, "mode"]} if job == "generate" else {}
        print("The steps alone")
        compare_steps(commands | floor, STEPS, rounds)
        print("The whole run")
        compare(commands, rounds=3)
    compare({f"train, traced, {steps} steps": [*trace, "train", steps] for steps in (STEPS, 10 * STEPS)}, rounds=1)
