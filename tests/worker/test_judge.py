"""The judge, on a made-up card: the CPU, with errors that only the watched run raises."""

import contextlib
import types

import pytest
import torch

from opcheck.worker.judge import Judge
from opcheck.worker.samples.base import Sample


def cell_of(function, error="", dtype=torch.float16, replayed=False):
    @contextlib.contextmanager
    def judged():
        if error:
            raise RuntimeError(error)
        yield

    card = types.SimpleNamespace(is_host=False, device="cpu", synchronize=lambda: None, why_unhealthy=lambda: None)
    judge = Judge(card, types.SimpleNamespace(judged=judged, found={}), "op", dtype, False, True, lambda _: None)
    return judge.verdict([Sample(function, (torch.ones(2, 2, dtype=dtype),), {}, "op", replayed=replayed)])


def fails_in_every_dtype(x):
    raise RuntimeError("error code is 561103")


@pytest.mark.parametrize(
    ("function", "error", "status"),
    [
        (torch.neg, "", "supported"),
        (torch.neg, "call aclnnNeg failed, error code is 561103", "unsupported"),  # float32 works, so it is the dtype
        (fails_in_every_dtype, "error code is 561103", "unknown"),  # the install is broken
        (torch.neg, "no kernel is registered, but CPU fallback is disabled by TORCH_NPU_FALLBACK", "fallback"),
    ],
)
def test_errors_that_only_a_control_can_explain(function, error, status):
    assert cell_of(function, error)["status"] == status


def test_a_replayed_call_is_valid_if_only_the_cpu_lacks_its_dtype():
    assert cell_of(torch.linalg.det, "refused in new words", replayed=True)["status"] == "unsupported"


def test_a_refused_value_alone_says_nothing_of_the_dtype():
    def out_of_range(x):
        return torch.randint(0, 10, (2,), dtype=torch.bool)

    assert cell_of(out_of_range, dtype=torch.bool)["status"] == "unknown"
