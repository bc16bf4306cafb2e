"""Like the real one, this puts a wrapper in place of each factory, which turns "cuda" into "npu"."""

import functools

import torch


def _translating(factory):
    @functools.wraps(factory)
    def translated(*args, **kwargs):
        if isinstance(kwargs.get("device"), str):
            kwargs["device"] = kwargs["device"].replace("cuda", "npu")
        return factory(*args, **kwargs)

    return translated


for _name in ("arange", "zeros", "ones", "tensor", "as_tensor", "randn", "zeros_like", "hann_window"):
    setattr(torch, _name, _translating(getattr(torch, _name)))
torch.Tensor.new_zeros = _translating(torch.Tensor.new_zeros)
