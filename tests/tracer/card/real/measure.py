"""`python measure.py cuda.json` writes what a real CUDA card does, with no opcheck. It needs torch and expecttest."""

import concurrent.futures
import json
import os
import subprocess
import sys
import warnings
from collections import defaultdict

import torch
from programs import MODELS, all_programs, training

PROCESSES = min(os.cpu_count(), 12)
PEAK = """train()  # cuBLAS and cuDNN now have their workspaces
before = torch.cuda.memory_allocated()
torch.cuda.reset_peak_memory_stats()
train()
print(torch.cuda.max_memory_allocated() - before)"""


def in_a_process(*arguments):
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, timeout=500)


def outcome_of_program(code):
    """An error is kept in words, for a reader."""
    done = in_a_process("-c", f"{code}\ntorch.cuda.synchronize()")
    errors = [line for line in done.stderr.splitlines() if "Error" in line.removeprefix("[rank0]: ").partition(" ")[0]]
    return f"refused: {(errors or ['it crashed'])[0][:160]}" if done.returncode else "runs"


def print_outcomes_of_cases(shard, start):
    """A kernel that reads host memory breaks the process, so each case is named before it runs."""
    from samples import all_cases

    for number, case in enumerate(all_cases()):
        if number % PROCESSES == shard and number >= start and case.runs_on_the_host():
            print("\n" + json.dumps([number, case.name, "crashes"]), flush=True)
            outcome = outcome_of_case(case)
            if (
                outcome == "refused"
                and not case.autocast_input
                and outcome_of_case(case._replace(on_host=None)) == "refused"
            ):
                outcome = None  # the card refuses it anyway
            torch.cuda.synchronize()
            print("\n" + json.dumps([number, case.name, outcome]), flush=True)


def outcome_of_case(case):
    try:
        return case.run()
    except Exception:
        return "refused"


def outcomes_of_shard(shard):
    outcomes, start = {}, 0
    while True:
        done = in_a_process(__file__, shard, start)
        rows = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("[")]
        outcomes |= {number: (name, outcome) for number, name, outcome in rows}
        if not done.returncode:
            return outcomes.values()
        assert rows, done.stderr
        start = rows[-1][0] + 1


def main(output):
    programs, cases = all_programs(), defaultdict(set)
    with concurrent.futures.ThreadPoolExecutor(PROCESSES) as pool:
        for shard in pool.map(outcomes_of_shard, range(PROCESSES)):
            for name, outcome in shard:
                cases[name] |= {outcome} - {None}
        outcomes = dict(zip(programs, pool.map(outcome_of_program, programs.values()), strict=True))
        peaks = pool.map(lambda name: int(in_a_process("-c", training(name) + PEAK).stdout or 0), MODELS)
    by_operator = defaultdict(dict)
    for name, found in sorted(cases.items()):
        op, _, inputs = name.partition(": ")
        by_operator[op] |= {inputs: " or ".join(sorted(found))} if found else {}
    parts = {
        "environment": {"chip": torch.cuda.get_device_name(), "torch": torch.__version__},
        "peak_bytes": dict(zip(MODELS, peaks, strict=True)),
        "programs": outcomes,
        "operators": {op: row for op, row in by_operator.items() if row},
    }
    rows = {
        part: ",\n".join(f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in items.items())
        for part, items in parts.items()
    }
    with open(output, "w") as file:
        file.write("{\n" + ",\n".join(f' "{part}": {{\n{text}\n }}' for part, text in rows.items()) + "\n}\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(sys.argv[1]) if len(sys.argv) == 2 else print_outcomes_of_cases(*map(int, sys.argv[1:]))
