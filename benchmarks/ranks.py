"""A traced job of 1, 2, 4 and 8 ranks, against the job of one rank."""

import contextlib
import tempfile

from measure import OPCHECK, PROGRAMS, compare

with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
    gate = [OPCHECK, "gate", "--target", "npu", "--", "torchrun", "--standalone"]
    jobs = {f"ranks: {count}": [*gate, f"--nproc_per_node={count}", PROGRAMS / "sharded.py"] for count in (1, 2, 4, 8)}
    memory = {name: costs[0].all_megabytes for name, costs in compare(jobs, rounds=1).items()}
for name, megabytes in memory.items():
    print(f"{name + ', all processes':34} {megabytes / memory['ranks: 1']:5.2f}x {megabytes:7.0f} MB")
