"""How many float cells the comparison catches when each result is 5% too large."""

import contextlib
import warnings

import torch

from opcheck.worker.compare import Reference
from opcheck.worker.runner import run
from opcheck.worker.samples.choose import choose
from opcheck.worker.samples.opinfo import OpInfoSource, database

warnings.simplefilter("ignore")
torch.set_num_threads(1)
compared, missed = 0, []
for op in database():
    for dtype in (torch.float16, torch.bfloat16, torch.float32, torch.float64):
        torch.manual_seed(0)
        comparison, planted = Reference(op, dtype, backward=False, on_host=False, values=True), False
        for sample in choose(OpInfoSource(op).samples(dtype, gradients=False))[0]:
            with contextlib.suppress(Exception):
                result, before = run(sample, backward=False), comparison.compared
                floats = [torch.is_tensor(x) and (x.is_floating_point() or x.is_complex()) for x in result.outputs]
                outputs = [x * 1.05 if is_float else x for x, is_float in zip(result.outputs, floats, strict=True)]
                comparison.add(sample, result._replace(outputs=outputs))
                pairs = zip(outputs, result.outputs, floats, strict=True)
                changed = any(
                    is_float and bool(((new - old).to_dense().abs() > 0).any()) for new, old, is_float in pairs
                )
                planted |= changed and comparison.compared > before
        compared += planted
        if planted and not comparison.wrong():
            missed.append(f"{op} {dtype}")
print(f"caught in {1 - len(missed) / compared:.2%} of {compared:,} cells; missed: {', '.join(missed) or 'none'}")
