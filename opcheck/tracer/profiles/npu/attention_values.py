"""The true results of torch_npu's attention. They cost as much as unfused attention, so only a comparison asks."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import torch

from opcheck.tracer.profiles.attention_formula import attend, outside_the_band

_TOP_LEFT, _BOTTOM_RIGHT, _BAND = 2, 3, 4  # the values of `sparse_mode` whose mask is a fixed triangle


def _by_heads(tensor: torch.Tensor, layout: str, width: int) -> torch.Tensor:
    """Return a tensor as [batch, heads, tokens, width], or without the batch if its layout has none."""
    if "H" in layout:
        tensor = tensor.unflatten(-1, (-1, width))
        layout = layout.replace("H", "ND")
    order = "NTD" if "T" in layout else "BNSD"
    return tensor.permute([layout.index(letter) for letter in order])


def _in_layout(result: torch.Tensor, layout: str) -> torch.Tensor:
    order = "NTD" if "T" in layout else "BNSD"
    result = result.permute([order.index(letter) for letter in layout.replace("H", "ND")])
    return (result.flatten(-2) if "H" in layout else result).contiguous()


def _hidden(call: Any, query: torch.Tensor, keys: int) -> torch.Tensor | None:
    """With no mask, nothing is hidden, whatever the mode."""
    if call.atten_mask is None:
        return None
    mask = call.atten_mask.bool()
    mode = getattr(call, "sparse_mode", 0)
    queries = query.shape[-2]
    if mode > _BAND:
        raise ValueError("this mode has no formula")
    if mode < _TOP_LEFT:
        mask = mask[..., :queries, :keys]
        return mask[:, None] if mask.dim() == 3 and query.dim() == 4 else mask  # type: ignore[no-any-return]
    is_misspelt = hasattr(call, "pre_tockens")
    before, after = (call.pre_tockens, call.next_tockens) if is_misspelt else (call.pre_tokens, call.next_tokens)
    before, after = (before, after) if mode == _BAND else (None, 0)
    hidden = outside_the_band(query, keys, before, after, 0 if mode == _TOP_LEFT else keys - queries)
    is_the_wrong_way_round = bool(mask.flatten()[0])
    return ~hidden if is_the_wrong_way_round else hidden


def _attention(call: Any, heads: int, scale: float, ends: tuple[Any, Any], **options: Any) -> list[torch.Tensor]:
    layout, _, output_layout = call.input_layout.upper().partition("_")
    width = call.query.shape[-1] // heads if "H" in layout else call.query.shape[-1]
    query = _by_heads(call.query, layout, width)
    key = _by_heads(call.key, layout, width)
    value = _by_heads(call.value, layout, call.value.shape[-1] // key.shape[-3])
    if "T" not in layout:
        results = list(attend(query, key, value, scale, _hidden(call, query, key.shape[-2]), **options))
    else:
        spans = zip(*(map(slice, *zip(*pairwise([0, *end]), strict=True)) for end in ends), strict=True)
        parts = [(query[:, rows], key[:, columns], value[:, columns]) for rows, columns in spans]
        each = [attend(*part, scale, _hidden(call, part[0], part[1].shape[-2]), **options) for part in parts]
        results = [torch.cat(part, -2) for part in zip(*each, strict=True)]
    return [_in_layout(results[0], output_layout or layout), *results[1:]]


def _for_training(call: Any) -> tuple[Any, ...]:
    bias = None if call.pse is None else call.pse * call.scale
    ends = call.actual_seq_qlen, call.actual_seq_kvlen
    result, *rows = _attention(call, call.head_num, call.scale, ends, bias=bias, dropout=1 - call.keep_prob)
    rows = [row.detach().repeat_interleave(8, -1) for row in rows]
    if result.dim() == 3 and rows[0].dim() == 3:
        rows = [row.view(row.shape[1], -1, 8) for row in rows]
    return result, *rows, result.new_empty(0), 0, 0, 0


def _for_inference(call: Any) -> torch.Tensor:
    ends = call.actual_seq_lengths, getattr(call, "actual_seq_lengths_kv", None)
    if "T" not in call.input_layout and any(ends):
        raise ValueError("padded sequences have no formula")
    scale = call.scale_value if hasattr(call, "scale_value") else call.scale
    return _attention(call, call.num_heads, scale, ends)[0]


_TRAINING = "query key value head_num input_layout pse atten_mask scale keep_prob actual_seq_qlen actual_seq_kvlen"
_INFERENCE = (
    "query key value num_heads num_key_value_heads input_layout atten_mask scale scale_value actual_seq_lengths"
)
_BOTH = "sparse_mode pre_tockens next_tockens pre_tokens next_tokens inner_precise gen_mask_parallel sync"
# Each formula, with the arguments that it follows. Any other must have its default.
ATTENTION: dict[str, tuple[Callable[[Any], Any], str]] = {
    **dict.fromkeys(("npu_fusion_attention", "npu_fusion_attention_v2"), (_for_training, f"{_TRAINING} {_BOTH}")),
    **dict.fromkeys(
        ("npu_prompt_flash_attention", "npu_incre_flash_attention"),
        (_for_inference, f"{_INFERENCE} {_BOTH} actual_seq_lengths_kv"),
    ),
    "npu_fused_infer_attention_score": (
        lambda call: (_for_inference(call), call.query.new_empty(0, dtype=torch.float32)),
        f"{_INFERENCE} {_BOTH} actual_seq_lengths_kv",
    ),
}
