"""Counts the real changes of published ports that opcheck names, and those that `opcheck fix --unsafe` writes.

    python benchmarks/ports/run.py FOLDER [PORT...]

FOLDER holds a checkout of each port's `before`, under the port's name. The files that a port changed are scanned. Where
drivers/ has a tiny program for the port, that is gated and fixed too. It needs transformers, einops and torchvision.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import yaml

HERE = Path(__file__).resolve().parent
QUIET = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "MASTER_ADDR": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo"}


def result_of(folder: Path, *words: str) -> dict:
    command = [sys.executable, "-m", "opcheck", *words, "--target", "910B", "--format", "json"]
    done = subprocess.run(command, cwd=folder, env=os.environ | QUIET, capture_output=True, text=True)
    if (result := json.loads(done.stdout or "{}")).get("errors") or not result:
        raise RuntimeError(f"`opcheck {' '.join(words)}` failed:\n{done.stderr[-2000:]}\n{result.get('errors')}")
    return result


def results_for(name: str, checkout: Path, files: set[str]) -> tuple[list[dict], list[dict]]:
    """Return the verdicts and the patches for one port."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, driver = Path(scratch), HERE / "drivers" / f"{name.replace('-', '_')}.py"
        lifted = set(re.findall(r'lift\(\s*"([^"]+)"', driver.read_text() if driver.exists() else ""))
        for file in files | lifted:
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(checkout / file, folder / file)
        (folder / "entry.py").write_text("import torch\n")  # a folder with no Python is refused
        verdicts, patches = [result_of(folder, "gate", ".", "--speed")], [result_of(folder, "fix", ".", "--unsafe")]
        if driver.exists():
            shutil.copy(driver, folder / "entry.py")
            shutil.copy(HERE / "drivers" / "lifting.py", folder)
            verdicts.append(result_of(folder, "gate", "entry.py", "--speed"))
            patches.append(result_of(folder, "fix", "entry.py", "--unsafe"))
    return verdicts, patches


def is_at(place: str, item: dict) -> bool:
    file, _, lines = place.partition(":")
    first, last = int(lines.partition("-")[0]), int(lines.rpartition("-")[2])
    return item["file"] == file and first <= item["line"] <= last


def words_at(place: str, verdict: dict) -> list[str]:
    """Return what a verdict says of some lines, or of the whole program. An unknown call names nothing."""
    if not place:
        return [*verdict["notes"], *(one["fix"] for one in verdict["findings"] if one["kind"] == "speed")]
    found = [one for one in verdict["findings"] if is_at(place, one) and (one["status"] != "unknown" or one["fix"])]
    steps = [one["says"] for one in verdict["checklist"] if any(is_at(place, line) for line in one["places"])]
    return [*(f"{one['op']} {one['offending']}" for one in found), *steps]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("ports", nargs="*")
    options, ports = parser.parse_args(), yaml.safe_load((HERE / "ports.yaml").read_text())
    every, named, written = Counter(), Counter(), Counter()
    for name in options.ports or ports:
        changes = ports[name]["changes"]
        files = {change[1].partition(":")[0] for change in changes} - {""}
        verdicts, patches = results_for(name, options.folder / name, files)
        made = [change for patch in patches for change in patch["changes"]]
        for kind, place, says, pattern, rewrite in changes:
            is_written = bool(place) and any(one["rewrite"] == rewrite and is_at(place, one) for one in made)
            words = [word for verdict in verdicts for word in words_at(place, verdict)]
            is_named = is_written or any(re.search(pattern, word, re.IGNORECASE) for word in words)
            for counts, holds in ((every, True), (named, is_named), (written, is_written)):
                counts.update({kind: holds, "all": holds})
            outcome = "written" if is_written else "named" if is_named else "missed"
            print(f"{outcome:8}{name}: {says} {place}", flush=True)
    for kind in sorted(every, key=lambda kind: (kind == "all", -every[kind])):
        shares = (f"{counts[kind]} ({counts[kind] / every[kind]:.0%})" for counts in (named, written))
        print("{:12}{:3} changes, {} named, {} written".format(kind, every[kind], *shares))


if __name__ == "__main__":
    main()
