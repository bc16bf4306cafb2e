import pytest
import torch

from opcheck.worker.samples.choose import choose
from opcheck.worker.samples.opinfo import OpInfoSource


@pytest.mark.parametrize("op", ["fft.fft", "fft.rfftn", "fft.irfft2"])
def test_an_fft_is_tried_in_a_size_that_is_no_power_of_two(op):
    """CUDA refuses those in half precision, and OpInfo has none."""
    chosen, _ = choose(OpInfoSource(op).samples(torch.float16, gradients=False))
    assert (3, 6, 7) in [sample.tensors[0].shape for sample in chosen]
