"""Gates tiny jobs of real projects, each in an environment of its own, and times each against its plain CPU run.

    python benchmarks/projects/run.py FOLDER [JOB...] [--quick] [--cures] [--compare] [--sources FOLDER]

It needs uv. FOLDER keeps the environments and each job's verdict and output. The exit code is 1 if a job gives other
findings than jobs.yaml expects. No source is downloaded: a job that needs a project's checkout runs only if
`--sources` holds it, under the job's name. With `--compare`, the gate compares values too, and is timed against itself
without that option.
"""

import argparse
import hashlib
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

import yaml

HERE = Path(__file__).resolve().parent
LONGEST_RUN = 600  # seconds
SCREEN = 40  # lines, of 80 columns
# Telemetry, uploads and update checks are off, and every address is on loopback.
QUIET = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "WANDB_MODE": "disabled",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "GRADIO_ANALYTICS_ENABLED": "False",
    "YOLO_OFFLINE": "true",
    "YOLO_AUTOINSTALL": "false",
    "MASTER_ADDR": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
}
ONLY_LOOPBACK = ["unshare", "--net", "bash", "-c", 'ip link set lo up && exec "$@"', "-"]


@dataclass(frozen=True)
class Job:
    name: str
    torch: str
    packages: list[str]
    overrides: list[str] = field(default_factory=list)  # releases that are installed against a package's own pins
    source: str = ""  # the checkout that it needs, which it finds in `up`
    prepare: str = ""  # makes its data; it may download a model
    command: str = "python job.py $DEVICE"  # $DEVICE and $PRECISION differ in the plain run
    plain: str | None = None  # if the plain run has another command; it is empty if a CPU cannot run that one
    options: str = ""  # of the gate
    isolated: bool = False  # it looks for outside addresses, so it runs in a network of its own
    quick: bool = False  # CI runs it
    porting: str = ""  # what the verdict must say
    blocking: list[str] = field(default_factory=list)  # the operators, APIs and packages that must block
    stops: bool = False  # a card would stop it, at one of those
    # The cause that says this is changed as its fix tells: by a shell command, or by another command for the job.
    cause: str = ""
    cure: str = ""
    cured_command: str = ""
    is_fixed: bool = False  # fix.py has `opcheck fix` port it
    fixed_command: str = ""  # if that has another command


@dataclass(frozen=True)
class Outcome:
    job: Job
    verdict: dict
    ratio: float | None
    lines: int  # of the verdict as it is printed
    uncured: int | None  # the findings of the job's `cause` that its cure left

    @property
    def blocking(self) -> list[str]:
        return sorted({finding["op"] for finding in self.verdict["findings"] if finding["blocking"]})

    @property
    def ending(self) -> str:
        if not self.verdict["failure"]:
            return "ended"
        return "failed" if self.verdict["errors"] else "stopped at a finding"

    @property
    def is_as_expected(self) -> bool:
        job = self.job
        expected = ("stopped at a finding" if job.stops else "ended", job.porting, sorted(job.blocking))
        has_needless_checklist = job.porting == "native" and bool(self.verdict["checklist"])
        return (self.ending, self.verdict["porting"], self.blocking) == expected and not (
            has_needless_checklist or self.lines > SCREEN or self.uncured
        )

    def __str__(self) -> str:
        warnings = sum(target["warnings"] for target in self.verdict["targets"])
        ratio = "    -" if self.ratio is None else f"{self.ratio:4.2f}x"
        cured = "" if self.uncured is None else f"{self.uncured} left by its cure  "
        found = f"{self.lines:2} lines {warnings:3} warnings  {cured}blocking: {', '.join(self.blocking) or 'none'}"
        found += f"  values: {values['says']}" if (values := self.verdict["targets"][0].get("values")) else ""
        surprise = "" if self.is_as_expected else "  NOT AS EXPECTED"
        return f"{self.job.name:22} {self.ending:21} {self.verdict['porting']:8} {ratio} {found}{surprise}"


def environment_for(job: Job, folder: Path) -> Path:
    """Return a virtual environment with the job's packages and this checkout. Jobs with the same packages share it."""
    wanted = [f"torch=={job.torch}", *job.packages]
    venv = folder / "environments" / hashlib.sha256(repr((wanted, job.overrides)).encode()).hexdigest()[:8]
    if not (venv / "complete").exists():
        wheels = folder / "wheels"  # pip chooses the build of torch, so that its settings count
        subprocess.run(
            [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "-d", wheels, wanted[0]], check=True
        )
        subprocess.run(["uv", "venv", "-q", "--clear", "--python", sys.executable, venv], check=True)
        (overrides := venv / "overrides.txt").write_text("\n".join(job.overrides))
        install = ["uv", "pip", "install", "-q", "--python", venv, "--find-links", wheels]
        install += ["--overrides", overrides] if job.overrides else []
        subprocess.run([*install, *wanted, "--editable", HERE.parents[1]], check=True)
        (venv / "complete").touch()
    return venv


class Bench:
    """A job's folder, with its files and its environment."""

    def __init__(self, job: Job, folder: Path, sources: Path | None) -> None:
        self.job, self.folder = job, folder / job.name
        path = f"{environment_for(job, folder) / 'bin'}{os.pathsep}{os.environ['PATH']}"
        self.variables = os.environ | QUIET | {"PATH": path, "YOLO_CONFIG_DIR": str(self.folder / "cfg")}
        self.variables.pop("PYTHONDONTWRITEBYTECODE", None)
        is_new = not (self.folder / "prepared").exists()
        for own in filter(Path.is_dir, (HERE / "common", HERE / job.name)):
            shutil.copytree(own, self.folder, dirs_exist_ok=True)
        if is_new and sources and job.source:
            shutil.copytree(sources / job.name, self.folder / "up", dirs_exist_ok=True)
        if is_new:
            self.run("prepare", job.prepare)
            (self.folder / "prepared").touch()

    def run(self, name: str, command: str, codes: tuple[int, ...] = (0,), **variables: str) -> float:
        """Return the seconds that a command took. Its output goes to a file of this name."""
        words = [*(ONLY_LOOPBACK if self.job.isolated else ()), "bash", "-c", command]
        started, log = time.perf_counter(), self.folder / f"{name}.log"
        with log.open("w") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            ended = subprocess.run(
                words, cwd=self.folder, env=self.variables | variables, timeout=LONGEST_RUN, **streams
            )
        if ended.returncode not in codes:
            raise RuntimeError(f"its {name} run failed; see {log}")
        return time.perf_counter() - started

    def gate(self, name: str = "verdict", command: str = "", compare: bool = False) -> float:
        (self.folder / f"{name}.json").unlink(missing_ok=True)
        options = self.job.options + (" --compare" if compare else "")
        gate = f"opcheck gate --target 910B {options} --output {name}.json -- {command or self.job.command}"
        variables = {"DEVICE": "cuda", "PRECISION": "fp16", "HF_HUB_OFFLINE": "1", "COLUMNS": "80"}
        return self.run("gate", f"{gate} >{name}.txt", (0, 1, 2), **variables)

    def uncured(self, verdict: dict) -> int:
        """Change the job's cause, and return how many of the findings that it counted are still there."""
        (at,) = (at for at, cause in enumerate(verdict["causes"]) if self.job.cause in cause["says"])
        self.run("cure", self.job.cure)
        self.gate("cured", self.job.cured_command)
        after = json.loads((self.folder / "cured.json").read_text())
        if after["errors"]:
            raise RuntimeError(f"its cured run failed: {after['errors'][0]}")
        keys = ("op", "dtype", "phase", "file", "line", "status")
        left = [[finding[key] for key in keys] for finding in after["findings"]]
        return sum([one[key] for key in keys] in left for one in verdict["findings"] if one["cause"] == at)

    def plain(self) -> float:
        command = self.job.plain or self.job.command
        return self.run("plain", command, DEVICE="cpu", PRECISION="no", HF_HUB_OFFLINE="1")

    def outcome(self, rounds: int, cures: bool, compare: bool) -> Outcome:
        """Return the job's verdict, and the median of its ratios. The first run of each kind only fills caches."""
        ratios = []
        if compare:
            self.gate(compare=True)
            ratios = [self.gate(compare=True) / self.gate("uncompared") for _ in range(rounds)]
        elif rounds and self.job.plain != "" and not self.job.stops:
            self.plain()
            self.gate()
            ratios = [self.gate() / self.plain() for _ in range(rounds)]
        else:
            self.gate()
        verdict = json.loads((self.folder / "verdict.json").read_text())
        lines = len((self.folder / "verdict.txt").read_text().splitlines())
        uncured = self.uncured(verdict) if self.job.cause and cures else None
        return Outcome(self.job, verdict, statistics.median(ratios) if ratios else None, lines, uncured)


def all_jobs() -> dict[str, Job]:
    return {name: Job(name, **fields) for name, fields in yaml.safe_load((HERE / "jobs.yaml").read_text()).items()}


def main() -> int:
    jobs = all_jobs()
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("jobs", nargs="*")
    parser.add_argument("--quick", action="store_true", help="run only the jobs that CI runs")
    parser.add_argument("--sources", type=Path, help="a folder of checkouts")
    parser.add_argument("--rounds", type=int, default=1, help="timed runs of each job; with 0 it is only gated")
    parser.add_argument("--cures", action="store_true", help="also change a job's cause, and gate it again")
    parser.add_argument("--compare", action="store_true", help="also compare values with CUDA's")
    options = parser.parse_args()
    if unknown := set(options.jobs) - jobs.keys():
        parser.error(f"no job is called {', '.join(sorted(unknown))}")
    outcomes, has_failed = [], False
    for job in (jobs[name] for name in options.jobs or jobs if jobs[name].quick or not options.quick):
        if job.source and not (options.sources and (options.sources / job.name).is_dir()):
            print(f"{job.name:22} not run: it needs a checkout of {job.source}")
            continue
        try:
            bench = Bench(job, options.folder.resolve(), options.sources)
            outcomes.append(bench.outcome(options.rounds, options.cures, options.compare))
            print(outcomes[-1], flush=True)
        except (RuntimeError, OSError, subprocess.SubprocessError) as error:
            print(f"{job.name:22} not run: {error}", flush=True)
            has_failed = True
    endings = [outcome.ending for outcome in outcomes]
    print("; ".join(f"{endings.count(ending)} of {len(endings)} {ending}" for ending in sorted(set(endings))))
    if ratios := [outcome.ratio for outcome in outcomes if outcome.ratio]:
        peer = "one gate run" if options.compare else "its plain run"
        print(f"the median of {len(ratios)} jobs takes {statistics.median(ratios):.2f} times {peer}")
    return int(has_failed or not all(outcome.is_as_expected for outcome in outcomes))


if __name__ == "__main__":
    sys.exit(main())
