"""The default sweep against a plain loop over every OpInfo sample, and against `--every-sample`."""

import json
import warnings
from collections import Counter

import torch
from measure import OPCHECK, cost_of
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves


def sweep(*flags: str) -> dict[tuple[str, str], str]:
    command = [OPCHECK, "run", "--matrix", "all", "--device", "cpu", "--no-compare", "--format", "json", *flags]
    ops = json.loads(cost_of(command).output)["targets"][0]["ops"]
    return {(op, dtype): cell["status"] for op, row in ops.items() for dtype, cell in row.items()}


def plain_verdict(op, dtype: torch.dtype) -> str | None:
    """It shares no code with opcheck. A pass on empty or one-element tensors alone is no pass."""
    torch.manual_seed(0)
    try:
        samples = list(op.sample_inputs_func(op, "cpu", dtype, False))
    except Exception:
        return None
    real_passes = failures = 0
    for sample in samples:
        tensors = [leaf for leaf in tree_leaves((sample.input, sample.args, sample.kwargs)) if torch.is_tensor(leaf)]
        sizes = [tensor.numel() for tensor in tensors] or [2]
        try:
            op(sample.input, *sample.args, **sample.kwargs)
            real_passes += min(sizes) > 0 and max(sizes) > 1
        except Exception:
            failures += 1
    return None if not samples else "supported" if not failures else "partial" if real_passes else "unsupported"


def show(title: str, ours: dict, theirs: dict) -> None:
    cells = [cell for cell, status in theirs.items() if status and cell in ours]
    differing = Counter((op, ours[op, d], theirs[op, d]) for op, d in cells if ours[op, d] != theirs[op, d])
    print(f"{title}: {1 - differing.total() / len(cells):.2%} of {len(cells):,} cells agree")
    for (op, our, their), count in sorted(differing.items()):
        print(f"  {op}: {our} here and {their} there, in {count}")


warnings.simplefilter("ignore")
torch.set_num_threads(1)
default = sweep()
dtypes = {dtype for _, dtype in default}
show("a plain loop", default, {(op.full_name, d): plain_verdict(op, getattr(torch, d)) for op in op_db for d in dtypes})
show("--every-sample", default, sweep("--every-sample"))
