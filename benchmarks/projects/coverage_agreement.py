"""Holds the functions that opcheck counts as run against coverage.py, which watches the same run of real projects.

    python benchmarks/projects/coverage_agreement.py FOLDER JOB... --sources FOLDER [--peer CHECKOUT]

The folders are those of run.py. With `--peer`, each job's gate is also timed against that of another checkout of
opcheck. The exit code is 1 if the two tools disagree on a function.
"""

import argparse
import dataclasses
import json
import shutil
import statistics
import sys
from pathlib import Path

from run import HERE, Bench, all_jobs

SETTINGS = "[run]\nsource = {0}/up\ndata_file = {0}/lines/data\nparallel = True\nsigterm = True\npatch = _exit, fork\n"
ROUNDS = 5
VARIABLES = {"DEVICE": "cuda", "PRECISION": "fp16", "HF_HUB_OFFLINE": "1"}


def disagreements(bench: Bench) -> int:
    """It runs on a copy, since coverage.py's files must be kept."""
    original, copy = bench.folder, bench.folder.with_name(f"{bench.job.name}-covered")
    shutil.rmtree(copy, ignore_errors=True)
    bench.folder = shutil.copytree(original, copy, symlinks=True)
    (copy / "lines").mkdir()
    (settings := copy / "coverage.ini").write_text(SETTINGS.format(copy))
    trace = f"opcheck trace --target 910B --porting transfer {bench.job.options} --keep-writes --output trace.json"
    bench.run("trace", f"{trace} -- env COVERAGE_PROCESS_START={settings} {bench.job.command}", **VARIABLES)
    bench.run("report", f"coverage combine --rcfile {settings} && coverage json -i --rcfile {settings} -o lines.json")
    files = json.loads((copy / "lines.json").read_text())["files"]
    executed = {
        (file, region["start_line"]): bool(region["executed_lines"])
        for file, report in files.items()
        for region in report["functions"].values()
    }
    functions = json.loads((copy / "trace.json").read_text())["coverage"]["functions"]
    judged = [(function, executed.get(tuple(function["user"].values()))) for function in functions]
    differing = [function for function, has_run in judged if has_run not in (None, function["ran"])]
    ran = sum(function["ran"] for function in functions)
    unjudged = sum(has_run is None for _, has_run in judged)
    print(f"{bench.job.name}: {ran} of {len(functions)} ran; {len(differing)} differ; coverage.py lacks {unjudged}")
    for function in differing:
        print(f"  {function}")
    bench.folder = original
    shutil.rmtree(copy)
    return len(differing)


def ratio_to(peer: Path, bench: Bench) -> float:
    def seconds(checkout: Path) -> float:
        gate = f"python -P -m opcheck gate --target 910B -- {bench.job.command}"
        return bench.run("timed", gate, (0, 1), PYTHONPATH=str(checkout), **VARIABLES)

    ratios = [seconds(HERE.parents[1]) / seconds(peer) for _ in range(ROUNDS + 1)]
    return statistics.median(ratios[1:])  # the first round fills the caches


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("jobs", nargs="+")
    parser.add_argument("--sources", type=Path, required=True, help="a folder of checkouts")
    parser.add_argument("--peer", type=Path, help="another checkout of opcheck")
    options = parser.parse_args()
    folder = options.folder.resolve()
    total = 0
    for job in map(all_jobs().__getitem__, options.jobs):
        bench = Bench(dataclasses.replace(job, packages=[*job.packages, "coverage"]), folder, options.sources)
        total += disagreements(bench)
        if options.peer:
            print(f"  its gate takes {ratio_to(options.peer.resolve(), bench):.2f} times the peer's", flush=True)
    return int(bool(total))


if __name__ == "__main__":
    sys.exit(main())
