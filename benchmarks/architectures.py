"""How many calls of real models get an answer: `architectures.py FOLDER [TARGET]`.

Every transformers architecture that builds small is traced into FOLDER, unless its trace is there already.
"""

import multiprocessing
import sys
import warnings
from collections import Counter
from pathlib import Path

import torch
import transformers
from programs import small_architectures

import opcheck

SECONDS = 120  # for one architecture


def trace(name, folder, target):
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity_error()
    torch.manual_seed(0)
    try:
        model = small_architectures.build(name)
        with opcheck.tracing(target) as recording:
            small_architectures.exercise(model)
    except Exception as error:
        (folder / f"{name}.failed").write_text(f"{type(error).__name__}: {error}")
    else:
        recording.trace.save(folder / f"{name}.json")


def trace_all(folder, target):
    torch.set_num_threads(1)
    torch.optim.AdamW([torch.zeros(1)])  # its first use imports for seconds, so that is done before the forks
    for name in small_architectures.names():
        if not any(folder.glob(f"{name}.*")):
            child = multiprocessing.get_context("fork").Process(target=trace, args=(name, folder, target))
            child.start()
            child.join(SECONDS)
            child.kill()
            if not any(folder.glob(f"{name}.*")):
                (folder / f"{name}.failed").write_text("it crashed, or took too long")


def score(folder, target):
    verdicts = [opcheck.check(path, target) for path in sorted(folder.glob("*.json"))]
    checked, unknown = sum(v.checked for v in verdicts), sum(v.unknown for v in verdicts)
    print(f"{len(verdicts)} of {len(small_architectures.names())} architectures build small and run")
    print(f"{1 - unknown / checked:.2%} of their {checked:,} distinct calls get an answer on {target}")
    print(f"{sum(not v.unknown for v in verdicts)} have no unknown call")
    print(f"{sum(bool(v.blocking) for v in verdicts)} are blocked")
    findings = Counter(found for v in verdicts for found in {(f.status, f.op, f.offending) for f in v.findings})
    for (status, op, dtype), count in findings.most_common():
        print(f"{count:5} {status:12} {op} in {dtype}")


if __name__ == "__main__":
    traces = Path(sys.argv[1])
    traces.mkdir(parents=True, exist_ok=True)
    chosen = sys.argv[2] if len(sys.argv) > 2 else "atlas-a2"
    trace_all(traces, chosen)
    score(traces, chosen)
