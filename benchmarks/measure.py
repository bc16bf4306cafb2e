"""Times commands in turns, so that a busy machine slows each of them alike."""

import contextlib
import random
import statistics
import subprocess
import sys
import threading
import time
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT
from typing import NamedTuple

import psutil

PYTHON = sys.executable
OPCHECK = str(Path(PYTHON).with_name("opcheck"))
PROGRAMS = Path(__file__).with_name("programs")


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # the peak of the largest process
    output: str
    all_megabytes: float  # the peak of all its processes together


def cost_of(command: list[object]) -> Cost:
    peak, total, done = 0, 0, threading.Event()
    started = time.perf_counter()
    process = psutil.Popen(list(map(str, command)), stdin=DEVNULL, stdout=PIPE, stderr=PIPE, text=True)

    def watch() -> None:
        nonlocal peak, total
        while not done.wait(0.25):
            with contextlib.suppress(psutil.Error):
                sizes = [one.memory_info().rss for one in (process, *process.children(recursive=True))]
                peak, total = max(peak, *sizes), max(total, sum(sizes))

    threading.Thread(target=watch, daemon=True).start()
    output, errors = process.communicate()
    seconds = time.perf_counter() - started
    done.set()
    if process.returncode:
        sys.exit(f"{command} failed:\n{errors}")
    return Cost(seconds, peak / 1e6, output, total / 1e6)


def compare(commands: dict[str, list[object]], rounds: int) -> dict[str, list[Cost]]:
    """Prints each command's median, as a ratio to the first's."""
    costs: dict[str, list[Cost]] = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            costs[name].append(cost_of(command))
    peer = statistics.median(cost.seconds for cost in next(iter(costs.values())))
    for name, runs in costs.items():
        times = [cost.seconds for cost in runs]
        median, memory = statistics.median(times), max(cost.megabytes for cost in runs)
        spread = f"({min(times):.2f} to {max(times):.2f})"
        print(f"{name:34} {median / peer:5.2f}x {median:7.2f} s {spread:18} {memory:5.0f} MB", flush=True)
    return costs


def compare_steps(commands: dict[str, list[object]], steps: int, rounds: int) -> None:
    """Print the median ratio of each command's steps to the first's, and its range over the rounds.

    Each round starts the commands afresh, and counts all their steps, the first one too.
    """
    order = random.Random(0)
    totals = [_steps_in_turns(list(commands.values()), steps, order) for _ in range(rounds)]
    for index, name in enumerate(commands):
        ratios = [seconds[index] / seconds[0] for seconds in totals]
        figures = f"{statistics.median(ratios):5.2f}x {statistics.median(seconds[index] for seconds in totals):7.2f} s"
        print(f"{name:34} {figures} ({min(ratios):.2f}x to {max(ratios):.2f}x)", flush=True)


def _steps_in_turns(commands: list[list[object]], steps: int, order: random.Random) -> list[float]:
    """Return the seconds that each command's steps took. They take turns at every step, in a random order."""
    pipes = {"stdin": PIPE, "stdout": PIPE, "stderr": STDOUT, "text": True}
    processes = [subprocess.Popen(list(map(str, command)), **pipes) for command in commands]
    seconds = {process: _next_seconds(process) for process in processes}
    for _ in range(steps):
        for process in order.sample(processes, len(processes)):
            time.sleep(0.1)  # torch's threads spin for a while after a step
            print(file=process.stdin, flush=True)
            seconds[process] += _next_seconds(process)
    for process in processes:
        output = process.communicate()[0]
        if process.returncode:
            sys.exit(f"{process.args} failed:\n{output}")
    return list(seconds.values())


def _next_seconds(process: subprocess.Popen[str]) -> float:
    output = ""
    for line in process.stdout:
        if line.startswith("seconds "):
            return float(line.split()[1])
        output += line
    sys.exit(f"{process.args} failed:\n{output}")
