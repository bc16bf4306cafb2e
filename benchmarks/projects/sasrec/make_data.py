"""Writes what 600 users have watched, in the form of MovieLens."""

import random
from pathlib import Path

random.seed(0)
pairs = (f"{user} {item}\n" for user in range(1, 601) for item in random.sample(range(1, 500), 20))
Path("up/python/data/ml-1m.txt").write_text("".join(pairs))
