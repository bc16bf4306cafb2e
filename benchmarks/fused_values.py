"""Holds the values that `--compare` gives to the fused operators against the references in op-plugin's own tests.

    python benchmarks/fused_values.py CHECKOUT_OF_OP_PLUGIN

Each test computes a reference on the CPU, and asserts that the operator equals it. Here the emulation answers for the
operator. The tests are run, so give it only a checkout that you trust.
"""

import contextlib
import dataclasses
import re
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from unittest import mock

import pytest
import torch

from opcheck.gate.inputs import job_for
from opcheck.gate.values.errors import tolerance_of
from opcheck.knowledge.targets import find_bundled
from opcheck.torch_tools.tensors import dtype_name
from opcheck.tracer.profiles.npu import fused
from opcheck.tracer.profiles.npu.formulas import TRUE_VALUES
from opcheck.tracer.run import Run
from opcheck.tracer.switch import recorded_block

CALL = re.compile(r"torch_npu\.(?!npu_format_cast|npu_dtype_cast)(npu_\w+)\(")  # most tests use those two to set up
OF_OTHER_OPERATORS = re.compile(r"quant|atb|mla|convert_type|scatter|finalize")
LEAVES = re.compile(r"multiprocessing|subprocess|socket|torch\.compile")


class Judge:
    """A plug-in for pytest that counts, for each operator, the assertions that hold and those that do not."""

    def __init__(self):
        self.counts, self.called, self.is_made_up, self.test = defaultdict(Counter), set(), False, ""

    def pytest_runtest_setup(self, item):
        self.called, self.is_made_up, self.test = set(), False, item.nodeid

    def compare(self, one, other, *_, **__):
        if self.is_made_up or not self.called or isinstance(one, torch.Size | int | str | torch.dtype):
            return
        pair = [torch.as_tensor(value).detach().cpu() for value in (one, other)]
        tolerance = max(tolerance_of(dtype_name(value.dtype)) for value in pair)
        one, other = (value.double().flatten() for value in pair)
        error = float((one - other).norm() / one.norm().clamp(min=1e-30)) if one.shape == other.shape else 1
        agrees = error <= max(tolerance, self.tolerance)
        for name in self.called:
            self.counts[name]["agree" if agrees else "differ"] += 1
        if not agrees:
            print(f"\n{self.test}: an error of {error:.2g}", file=sys.__stdout__)

    def noting(self, real):
        def has_true_values(name, schema, given):
            first = next(iter(given.values()))
            self.tolerance = tolerance_of(dtype_name(getattr(first, "dtype", torch.float16)))
            self.called.add(name)
            return real(name, schema, given)

        return has_true_values


def main(checkout):
    tests = {str(file): file.read_text() for file in Path(checkout).resolve().glob("test/test_*_ops/test_*.py")}
    files = sorted(file for file, text in tests.items() if TRUE_VALUES.keys() & set(CALL.findall(text)))
    files = [file for file in files if not OF_OTHER_OPERATORS.search(file) and not LEAVES.search(tests[file])]
    sys.path.insert(0, str(Path(__file__).resolve().parent / "programs"))
    judge, job = Judge(), dataclasses.replace(job_for(find_bundled("atlas-a2")), compares=True, porting="native")
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        mock.patch("unittest.skip", lambda _: lambda test: test),  # many wait for a newer CANN
        recorded_block(job, lambda _: None),
        mock.patch.object(Run, "end_comparison", lambda *_: setattr(judge, "is_made_up", True)),
        mock.patch.object(fused, "_has_true_values", judge.noting(fused._has_true_values)),
    ):
        import op_plugin_plug_in

        op_plugin_plug_in.TestCase.on_equality = staticmethod(judge.compare)
        op_plugin_plug_in.MOST_ELEMENTS, op_plugin_plug_in.MOST_SECONDS = 20_000_000, 10
        options = ["-q", "--tb=no", "-rN", "--import-mode=importlib", "--continue-on-collection-errors", "-W", "ignore"]
        pytest.main([*options, "-p", "no:cacheprovider", *files], [judge, op_plugin_plug_in])
    for name in sorted(TRUE_VALUES):
        print(f"{name:34} {judge.counts[name]['agree']:4} agree {judge.counts[name]['differ']:4} differ")


if __name__ == "__main__":
    main(sys.argv[1])
