"""`python random_changes.py SEED...` changes the files in a folder for each seed, and prints all that it saw."""

import json
import os
import random
import shutil
import sys
from pathlib import Path

NAMES = "abc"
STEPS = 60


def build(folder, seed):
    """Make the files that the changes start from."""
    draw = random.Random(seed)
    os.makedirs(folder)
    for name in NAMES:
        path, kind = os.path.join(folder, name), draw.random()
        if kind < 0.5 and str(folder).count("/") < 3:
            build(path, draw.random())
        elif kind < 0.85:
            Path(path).write_text(path)
        elif kind < 0.95:
            os.symlink(draw.choice(NAMES), path)


def listing(folder):
    """Return all that is beneath a folder."""
    found = {}
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.is_symlink():
            found[entry.name] = ["link", os.readlink(entry)]
        elif entry.is_dir():
            found[entry.name] = listing(entry.path)
        else:
            found[entry.name] = [oct(entry.stat().st_mode), Path(entry).read_text()]
    return found


def write(path, mode, text):
    with open(path, mode) as file:
        file.write(text)


def from_inside(folder, name):
    before = os.getcwd()
    os.chdir(folder)
    try:
        write(name, "a", "from inside")
        return os.path.relpath(os.getcwd(), before), sorted(os.listdir(".")), sorted(os.listdir(".."))
    finally:
        os.chdir(before)


def change(draw, folder):
    one, other = (os.path.join(folder, *draw.choices(NAMES, k=draw.choice((1, 2, 2, 3)))) for _ in "12")
    name, text = draw.choice(NAMES), str(draw.random())
    return draw.choice(
        [
            lambda: write(one, "w", text),
            lambda: write(one, "a", text),
            lambda: write(one, "x", text),
            lambda: write(one, "r+", "0"),
            lambda: Path(one).read_text(),
            lambda: sorted(os.listdir(one)),
            lambda: os.mkdir(one),
            lambda: os.rmdir(one),
            lambda: os.unlink(one),
            lambda: os.rename(one, other),
            lambda: os.replace(one, other),
            lambda: os.symlink(name, one),
            lambda: os.truncate(one, 3),
            lambda: os.chmod(one, 0o750),
            lambda: os.path.realpath(one).removeprefix(os.getcwd()),
            lambda: shutil.rmtree(one),
            lambda: from_inside(one, name),
        ]
    )()


def outcomes(seed):
    draw, seen = random.Random(seed), []
    for _ in range(STEPS):
        try:
            seen.append(change(draw, f"files/{seed}"))
        except OSError:
            seen.append("refused")
    return [seen, listing(f"files/{seed}")]


if __name__ == "__main__":
    print(json.dumps([outcomes(seed) for seed in sys.argv[1:]]))
