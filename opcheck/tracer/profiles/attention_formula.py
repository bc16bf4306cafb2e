"""Attention in plain torch, for the fused operators and the stubs that need its true values."""

from contextlib import nullcontext

import torch
from torch.nn import functional

from opcheck.torch_tools import modes


def attend(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    scale: float,
    hidden: torch.Tensor | None = None,
    bias: torch.Tensor | None = None,
    dropout: float = 0,
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Return the result, and the maximum and the sum of each row's softmax. Tensors are [..., heads, tokens, width].

    `hidden` is true for the keys that a query must not see. A query that sees none gets zeros.
    """
    key, value = (tensor.float().repeat_interleave(query.shape[-3] // tensor.shape[-3], -3) for tensor in (key, value))
    device = query.device.type
    with modes.without_autocast(device) if device != "cpu" and modes.is_autocast_on(device) else nullcontext():
        scores = query.float() @ key.mT * scale + (0 if bias is None else bias.float())
        if hidden is not None:
            scores = scores.masked_fill(hidden, -torch.inf)
        most = scores.detach().amax(-1, keepdim=True).nan_to_num(neginf=0)
        total = (weights := (scores - most).exp()).sum(-1, keepdim=True)
        shares = weights / total.masked_fill(total == 0, 1)  # a clamp at 1 would cut a lone key's gradient
        return (functional.dropout(shares, dropout) @ value).to(query.dtype), most, total


def outside_the_band(like: torch.Tensor, keys: int, before: int | None, after: int | None, shift: int) -> torch.Tensor:
    """Return which keys each query cannot see. Query `i` stands at key `i + shift`, and `like` has its tokens."""
    places = torch.arange(max(keys, like.shape[-2]), device=like.device)
    distance = places[:keys] - places[: like.shape[-2], None] - shift
    return (distance < -(keys + len(places) if before is None else before)) | (
        distance > (keys + len(places) if after is None else after)
    )
