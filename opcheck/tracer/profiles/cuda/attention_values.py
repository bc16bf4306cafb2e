"""The true results of flash-attn's and xformers' attention, so that a program which calls them can be a baseline."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import torch

from opcheck.torch_tools import modes
from opcheck.tracer.profiles.attention_formula import attend, outside_the_band


def _flash(
    q: Any,
    k: Any,
    v: Any,
    dropout_p: float = 0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: tuple[int, int] = (-1, -1),
    *,
    deterministic: bool = False,
) -> torch.Tensor:
    """Its tensors are [batch, tokens, heads, width], and the last query stands at the last key."""
    q, k, v = (tensor.transpose(1, 2) for tensor in (q, k, v))
    before, after = (None if size < 0 else size for size in window_size)
    hidden = outside_the_band(q, keys := k.shape[-2], before, 0 if causal else after, keys - q.shape[-2])
    scale = q.shape[-1] ** -0.5 if softmax_scale is None else softmax_scale
    return attend(q, k, v, scale, hidden, dropout=dropout_p)[0].transpose(1, 2).contiguous()


def _flash_in_a_row(
    q: Any,
    k: Any,
    v: Any,
    cu_seqlens_q: Any,
    cu_seqlens_k: Any,
    max_seqlen_q: int,
    max_seqlen_k: int,
    *args: Any,
    **kwargs: Any,
) -> torch.Tensor:
    """Its tensors are [tokens, heads, width], with one sequence after another."""
    with modes.only_builtin_kernels():  # the program itself reads nothing here
        spans = zip(pairwise(cu_seqlens_q.tolist()), pairwise(cu_seqlens_k.tolist()), strict=True)
    parts = ((q[None, slice(*rows)], k[None, slice(*columns)], v[None, slice(*columns)]) for rows, columns in spans)
    return torch.cat([_flash(*part, *args, **kwargs)[0] for part in parts])


def _memory_efficient(
    query: Any, key: Any, value: Any, attn_bias: Any = None, p: float = 0, scale: float | None = None, *, op: Any = None
) -> torch.Tensor:
    """Its tensors are [batch, tokens, heads, width], or have no heads. The first query stands at the first key."""
    is_causal = str(getattr(attn_bias, "__name__", "")).endswith(".LowerTriangularMask.call")
    if query.dim() > 4 or not (is_causal or attn_bias is None or isinstance(attn_bias, torch.Tensor)):
        raise TypeError("this form has no formula")
    has_heads = query.dim() == 4
    bias = None if is_causal else attn_bias
    q, k, v = (tensor.transpose(1, 2) if has_heads else tensor[:, None] for tensor in (query, key, value))
    hidden = outside_the_band(q, k.shape[-2], None, 0, 0) if is_causal else None
    if bias is not None and bias.dim() == 3 and not has_heads:
        bias = bias[:, None]
    result = attend(q, k, v, q.shape[-1] ** -0.5 if scale is None else scale, hidden, bias, p)[0]
    if has_heads:
        return result.transpose(1, 2).contiguous()
    return result[:, 0]


# By a package and the last part of a name. Each raises TypeError for arguments that it does not follow.
ATTENTION: dict[tuple[str, str], Callable[..., torch.Tensor]] = {
    ("flash_attn", "flash_attn_func"): _flash,
    ("flash_attn", "flash_attn_kvpacked_func"): lambda q, kv, *args, **kwargs: _flash(
        q, *kv.unbind(2), *args, **kwargs
    ),
    ("flash_attn", "flash_attn_qkvpacked_func"): lambda qkv, *args, **kwargs: _flash(*qkv.unbind(2), *args, **kwargs),
    ("flash_attn", "flash_attn_varlen_func"): _flash_in_a_row,
    ("xformers", "memory_efficient_attention"): _memory_efficient,
}
