"""Scans checkouts against only parsing them, and draws findings for a reader to judge.

python benchmarks/scan.py CHECKOUT... [--draw N] [--seed S]
"""

import argparse
import json
import linecache
import random
import subprocess
from pathlib import Path

from measure import OPCHECK, PYTHON, compare

ONLY_PARSE = """
import ast, contextlib, pathlib, sys, warnings
warnings.simplefilter("ignore")
for path in pathlib.Path(sys.argv[1]).rglob("*.py"):
    with contextlib.suppress(SyntaxError):
        ast.parse(path.read_bytes())
"""

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("checkouts", nargs="+", type=Path)
parser.add_argument("--draw", type=int, default=0, help="findings to draw from each, in place of the timing")
parser.add_argument("--seed", type=int, default=0)
options = parser.parse_args()
for checkout in options.checkouts:
    scan = [OPCHECK, "gate", checkout, "--target", "910B"]
    if not options.draw:
        with_any_outcome = ["sh", "-c", '"$@"; test $? -le 1', "-", *scan]
        compare({f"parse {checkout.name}": [PYTHON, "-c", ONLY_PARSE, checkout], "scan it": with_any_outcome}, rounds=3)
        continue
    findings = json.loads(subprocess.run([*scan, "--format", "json"], capture_output=True).stdout)["findings"]
    print(f"== {checkout.name}: {len(findings)} findings")
    for one in random.Random(options.seed).sample(findings, min(options.draw, len(findings))):
        print(f"-- {one['file']}:{one['line']} {one['op']}: {one['status']}")
        for line in range(max(one["line"] - 5, 1), one["line"] + 2):
            print(">" if line == one["line"] else " ", linecache.getline(one["file"], line).rstrip()[:130])
