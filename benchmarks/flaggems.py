"""Holds the answers for an Atlas A2 against FlagGems' benchmark, which is none of opcheck's sources.

Give its docs/benchmark/ascend.json. A speed-up there is the native time over Triton's, so the native operator ran.
"""

import json
import statistics
import sys
from collections import defaultdict
from pathlib import Path

from opcheck.core.names import bundled_catalogue
from opcheck.knowledge.rulings import Question
from opcheck.knowledge.targets import find_bundled, resolver_for

DTYPES = {"fp16": "float16", "bf16": "bfloat16", "fp32": "float32"}


def main(path):
    resolver, speed_ups, unmatched = resolver_for(find_bundled("atlas-a2")), defaultdict(dict), 0
    for entry in json.loads(path.read_bytes())["operators"]:
        for key, dtype in ((key, dtype) for key, dtype in DTYPES.items() if entry[key]):
            if bundled_catalogue().rows(entry["id"]):
                cell = Question(resolver.row_for(entry["id"]), dtype)
                speed_ups[resolver.ruling(cell).status.value][entry["id"], dtype] = entry[key]
            else:
                unmatched += 1
    print("| opcheck says | Cells that ran | Median speed-up of Triton |\n| --- | --- | --- |")
    for status in dict.fromkeys(("supported", "fallback", "unknown", "unsupported", *speed_ups)):
        values = speed_ups[status].values()
        print(f"| `{status}` | {len(values)} | {f'{statistics.median(values):.3g}' if values else ''} |")
    print(f"\n{unmatched} cells name no operator of torch. False alarms: {[*speed_ups['unsupported']] or 'none'}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
