"""What a rehearsal adds to a job, in a folder of 100,000 files and 20 GB. It needs that much room in the given folder.

`python rehearsal_cost.py [FOLDER]`. The peer is the same job with no rehearsal, which spares the checkpoint.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FILES, LARGE_FILES, LARGE_SIZE = 100_000, 20, 10**9
JOBS = {
    "reads and saves": "open('data/7/7').read(), open('0.pt', 'rb').read(9), open('1.pt', 'w'), open('log', 'a')",
    "imports torch": "import torch",
}


def fill(folder: Path) -> None:
    for index in range(FILES - LARGE_FILES):
        (path := folder / "data" / str(index % 100) / str(index)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text("sample")
    for index in range(LARGE_FILES):
        with (folder / f"{index}.pt").open("wb") as file:
            os.posix_fallocate(file.fileno(), 0, LARGE_SIZE)


def seconds_of(way: str, code: str) -> float:
    """Time one job, from before the rehearsal's modules are imported until its store is removed."""
    started, command = time.perf_counter(), [sys.executable, "-c", code]
    if way == "plain":
        subprocess.run([*command[:2], code.replace("'1.pt'", repr(os.devnull))], check=True)
    else:
        from opcheck.rehearsal.run import Rehearsal

        with Rehearsal(may_mount=way == "mounts") as rehearsal:
            rehearsal.start(command, os.environ)
            if rehearsal.wait() or rehearsal.is_mounted != (way == "mounts"):
                sys.exit(f"the job did not run with {way}")
            rehearsal.finish()
    return time.perf_counter() - started


def main(parent: str | None = None) -> None:
    with tempfile.TemporaryDirectory(dir=parent) as folder:
        fill(Path(folder))
        for name, code in JOBS.items():
            times: dict[str, list[float]] = {"plain": [], "mounts": [], "interception": []}
            for _ in range(9):
                for way, seconds in times.items():
                    command = [sys.executable, os.path.abspath(__file__), "--time", way, code]
                    seconds.append(float(subprocess.check_output(command, cwd=folder)))
            peer = statistics.median(times["plain"])
            for way, seconds in times.items():
                median = statistics.median(seconds)
                print(f"{name:16} {way:13} {median / peer:5.2f}x {median:6.3f} s, which adds {median - peer:.3f} s")


if __name__ == "__main__":
    print(seconds_of(*sys.argv[2:])) if sys.argv[1:2] == ["--time"] else main(*sys.argv[1:])
