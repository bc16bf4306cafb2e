"""Tracing distilgpt2 against running it plainly, and the memory at ten times the steps. It needs transformers."""

import statistics
import tempfile
from pathlib import Path

from measure import OPCHECK, PROGRAMS, PYTHON, compare

script = PROGRAMS / "distilgpt2.py"
with tempfile.TemporaryDirectory() as folder:
    trace = [OPCHECK, "trace", script, "--target", "npu", "--output", Path(folder, "trace.json"), "--"]
    for job, rounds in (("train", 5), ("generate", 21), ("narrow", 5)):
        plain, traced, mode = (Path(folder, f"{job}-{way}") for way in ("plain", "traced", "mode"))
        commands = {plain: [PYTHON, script, job, 5, plain], traced: [*trace, job, 5, traced]}
        if job == "generate":
            commands[mode] = [PYTHON, script, job, 5, mode, "mode"]
        compare({log.name: command for log, command in commands.items()}, rounds)
        seconds = {log: list(map(float, log.read_text().split())) for log in commands}
        for log, times in seconds.items():
            ratios = [steps / plain_steps for plain_steps, steps in zip(seconds[plain], times, strict=True)]
            figures = f"{statistics.median(ratios):5.2f}x {statistics.median(times):7.2f} s"
            print(f"{log.name + ', the steps alone':34} {figures} ({min(ratios):.2f}x to {max(ratios):.2f}x)")
    compare({f"train, traced, {steps} steps": [*trace, "train", steps, traced] for steps in (5, 50)}, rounds=1)
