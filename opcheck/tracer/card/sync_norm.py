"""The kernels of SyncBatchNorm, which only cards have. Each is written in plain torch, and sums in float32."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor


def _wide(tensor: Tensor) -> Tensor:
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


def _by_channel(tensor: Tensor) -> Tensor:
    """Return a tensor with one row for each channel."""
    return _wide(tensor).transpose(0, 1).flatten(1)


def _like(values: Tensor, tensor: Tensor) -> Tensor:
    """Return one value for each channel, in a shape that spreads over a tensor."""
    return values.view(1, -1, *[1] * (tensor.dim() - 2))


def _stats(input: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    variance, mean = torch.var_mean(_by_channel(input), 1, correction=0)
    return mean, (variance + eps).rsqrt()


def _gather_stats(
    _: Tensor,
    means: Tensor,
    invstds: Tensor,
    running_mean: Any,
    running_var: Any,
    momentum: float,
    eps: float,
    counts: Any,
) -> tuple[Tensor, Tensor]:
    total = _wide(counts).sum()
    shares = _wide(counts)[:, None] / total
    mean = (shares * means).sum(0)
    variance = (shares * (invstds.pow(-2) - eps + (means - mean).square())).sum(0)
    for running, value in ((running_mean, mean), (running_var, variance * total / (total - 1))):
        if running is not None:
            running.lerp_(value.to(running.dtype), momentum)
    return mean, (variance + eps).rsqrt()


def _normalise(
    input: Tensor, weight: Tensor | None, bias: Tensor | None, mean: Tensor, invstd: Tensor, _: float
) -> Tensor:
    result = (input - _like(mean, input)) * _like(invstd if weight is None else invstd * weight, input)
    return (result if bias is None else result + _like(bias, input)).to(input.dtype)


def _backward_sums(
    gradient: Tensor, input: Tensor, mean: Tensor, invstd: Tensor, weight: Tensor | None, *_: bool
) -> tuple[Tensor, ...]:
    plain = _by_channel(gradient).sum(1)
    weighted = _by_channel(gradient * (input - _like(mean, input))).sum(1)
    dtype = plain.dtype if weight is None else weight.dtype
    return plain, weighted, (weighted * invstd).to(dtype), plain.to(dtype, copy=True)


def _backward(
    gradient: Tensor,
    input: Tensor,
    mean: Tensor,
    invstd: Tensor,
    weight: Any,
    plain: Tensor,
    weighted: Tensor,
    counts: Any,
) -> Tensor:
    slope = _like(invstd.square() * weighted / counts.sum(), input)
    centred = gradient - _like(plain / counts.sum(), input) - (input - _like(mean, input)) * slope
    return (centred * _like(invstd if weight is None else invstd * weight, input)).to(input.dtype)


SYNC_NORM_KERNELS: dict[str, Callable[..., Any]] = {
    "batch_norm_stats": _stats,
    "batch_norm_gather_stats_with_counts": _gather_stats,
    "batch_norm_elemt": _normalise,
    "batch_norm_backward_reduce": _backward_sums,
    "batch_norm_backward_elemt": _backward,
}
