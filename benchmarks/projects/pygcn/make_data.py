"""Writes random words and a class for each paper that Cora's citations name."""

import random
from pathlib import Path

random.seed(0)
papers = sorted(set(Path("up/data/cora/cora.cites").read_text().split()))
rows = (f"{paper} {' '.join(random.choices('01', k=50))} class{random.randrange(7)}\n" for paper in papers)
Path("up/data/cora/cora.content").write_text("".join(rows))
