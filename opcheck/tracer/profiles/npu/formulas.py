"""What the commonest fused operators return, written in plain torch from the vendor's description of each.

A formula gets the call's arguments by their names in the schema, and the first of them also as `first`. Those in
`TRUE_VALUES` give the kernel's own values. The others give the right shapes and dtypes.
"""

import functools
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import torch
from torch.nn import functional

from opcheck.torch_tools.tensors import tensors_in
from opcheck.tracer.card.shapes import made_up
from opcheck.tracer.profiles.npu.attention_values import ATTENTION

_DTYPES_BY_CODE = (
    *(torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64, torch.float16, torch.float32, torch.float64),
    *(torch.complex32, torch.complex64, torch.complex128, torch.bool, torch.int8, torch.uint8, torch.int32),
    torch.bfloat16,
)


def dtype_from(code: int | None, default: torch.dtype) -> torch.dtype:
    """Return the dtype that a schema passes as a number."""
    if code is not None and 0 <= code < len(_DTYPES_BY_CODE):
        return _DTYPES_BY_CODE[code]
    return default


def _result(call: Any, shape: Any, dtype: torch.dtype | None = None) -> torch.Tensor:
    inputs = tensors_in(list(vars(call).values()))
    return made_up(shape, dtype or inputs[0].dtype, inputs)


def _rms_norm(x: torch.Tensor, gamma: torch.Tensor, epsilon: float) -> tuple[torch.Tensor, torch.Tensor]:
    rstd = (x.float().square().mean(tuple(range(-gamma.dim(), 0)), keepdim=True) + epsilon).rsqrt()
    return (x.float() * rstd * gamma.float()).to(x.dtype), rstd


def _add_layer_norm(call: Any) -> tuple[torch.Tensor, ...]:
    total = call.x1 + call.x2
    variance, mean = torch.var_mean(total.float(), -1, correction=0, keepdim=True)
    rstd = (variance + call.epsilon).rsqrt()
    return ((total - mean) * rstd * call.gamma + call.beta).to(total.dtype), mean, rstd, total


def _rotate(x: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor, mode: str) -> torch.Tensor:
    if mode not in ("half", "interleave"):
        raise ValueError("this mode has no formula")
    if mode == "interleave":
        turned = torch.stack((-x[..., 1::2], x[..., ::2]), -1).flatten(-2)
    else:
        turned = torch.cat((-x.chunk(2, -1)[1], x.chunk(2, -1)[0]), -1)
    return (x * cos + turned * sin).to(x.dtype)


def _gated(x: torch.Tensor, dim: int, activate: Callable[..., torch.Tensor], left: bool) -> tuple[torch.Tensor, ...]:
    gate, value = x.chunk(2, dim)[:: 1 if left else -1]
    return (activated := activate(gate)) * value, activated


def _gelu(approximate: str) -> Callable[..., torch.Tensor]:
    return functools.partial(functional.gelu, approximate=approximate)


def _attention_output(call: Any) -> torch.Tensor:
    layout, _, output_layout = call.input_layout.partition("_")
    shape = list(call.query.shape)
    if isinstance(call.value, torch.Tensor) and getattr(call, "block_table", None) is None:
        shape[-1] = shape[-1] * call.value.shape[-1] // call.key.shape[-1]
    if sorted(output_layout) == sorted(layout):
        shape = [shape[layout.index(letter)] for letter in output_layout]
    return _result(call, shape)


def _fusion_attention(call: Any) -> tuple[Any, ...]:
    sizes = dict(zip(call.input_layout.upper(), call.query.shape, strict=True))
    rows = (sizes["T"], call.head_num) if "T" in sizes else (sizes["B"], call.head_num, sizes["S"])
    softmax = [made_up((*rows, 8), torch.float32, []) for _ in range(2)]
    return _attention_output(call), *softmax, made_up((0,), call.query.dtype, []), 0, 0, 0


def _infer_attention(call: Any) -> tuple[torch.Tensor, torch.Tensor]:
    return _attention_output(call), made_up((0,), torch.float32, [])


def _grouped_matmul(call: Any) -> list[torch.Tensor]:
    first = call.x[0]
    weight = call.weight[0]
    dtype = dtype_from(call.output_dtype, first.dtype)
    if call.group_type == 2:  # the groups divide the inner dimension
        return [_result(call, (len(call.group_list), first.shape[0], weight.shape[-1]), dtype)]
    if call.split_item in (2, 3):
        return [_result(call, (sum(len(x) for x in call.x), weight.shape[-1]), dtype)]
    ends = [0, *map(int, call.group_list)] if len(call.x) < len(call.weight) else []
    rows = [(end - start,) for start, end in pairwise(ends)] or [x.shape[:-1] for x in call.x]
    return [_result(call, (*row, weight.shape[-1]), dtype) for row, weight in zip(rows, call.weight, strict=False)]


def _one_grouped_product(call: Any) -> list[torch.Tensor]:
    """Return the products of the groups of one tensor's rows, each with its own matrix."""
    (x,), (weight,), counts = call.x, call.weight, torch.as_tensor(call.group_list).tolist()
    if call.group_type != 0 or call.split_item not in (2, 3) or call.group_list_type not in (0, 1):
        raise ValueError("this form has no formula")
    if not call.group_list_type:
        counts = [end - start for start, end in pairwise([0, *counts])]
    products = [rows.float() @ matrix.float() for rows, matrix in zip(x.split(counts), weight, strict=True)]
    return [torch.cat(products).to(x.dtype)]


def _permute_tokens(call: Any) -> tuple[torch.Tensor, torch.Tensor]:
    order = call.indices.flatten().argsort(stable=True)
    tokens = call.tokens[order // (call.indices.numel() // len(call.tokens))]
    return tokens[: call.num_out_tokens or None], order.argsort().int()


def _unpermute_tokens(call: Any) -> torch.Tensor:
    tokens = call.permuted_tokens[call.sorted_indices.long().clamp(max=len(call.permuted_tokens) - 1)]
    if call.probs is None:
        return tokens  # type: ignore[no-any-return]
    return (tokens.view(*call.probs.shape, -1) * call.probs.unsqueeze(-1)).sum(1).to(tokens.dtype)  # type: ignore[no-any-return]


def _top_k_gate(call: Any) -> tuple[torch.Tensor, ...]:
    weights, experts = call.x.float().softmax(-1).topk(call.k)
    rows = torch.arange(experts.numel()).view(call.k, -1).t().reshape(experts.shape)
    return weights.to(call.x.dtype), experts.int(), rows.int()


def _start_routing(call: Any) -> tuple[torch.Tensor, ...]:
    experts, order = call.expert_idx.flatten().sort(stable=True)
    return call.x[order // call.expert_idx.shape[-1]], order.argsort().int(), experts


def _start_routing_v2(call: Any) -> tuple[torch.Tensor, ...]:
    tokens, rows, experts = _start_routing(call)
    first, last = call.active_expert_range or (0, max(call.expert_num, 0))
    counts = experts.long().bincount(minlength=last)[first:last]
    if call.expert_tokens_num_type == 0:
        counts = counts.cumsum(0)
    return tokens.to(torch.int8) if call.quant_mode in (0, 1) else tokens, rows, counts, torch.ones(len(tokens))


def _finish_routing(call: Any) -> torch.Tensor:
    rows = len(call.expanded_src_to_dst_row) if call.scales is None else len(call.scales)
    return _result(call, (rows, call.first.shape[-1]))


def _cross_entropy(call: Any) -> tuple[torch.Tensor, ...]:
    log_prob = call.input.log_softmax(-1)
    options = {key: getattr(call, key) for key in ("weight", "ignore_index", "reduction", "label_smoothing")}
    loss = functional.cross_entropy(log_prob, call.target, **options)
    return loss.reshape(-1), log_prob, log_prob.new_empty(0), log_prob.new_empty(0)


def _group_norm(call: Any, groups: int) -> tuple[torch.Tensor, ...]:
    return _result(call, call.input.shape), *(_result(call, (len(call.input), groups)) for _ in range(2))


def _confusion_transpose(call: Any) -> torch.Tensor:
    x: torch.Tensor = call.first
    if call.transpose_first:
        return x.permute(call.perm).reshape(call.shape)
    return x.reshape(call.shape).permute(call.perm)


def _dropout_mask(x: torch.Tensor) -> torch.Tensor:
    return made_up((-(-x.numel() // 128) * 16,), torch.uint8, [])  # one bit an element, in blocks of 128


def _product_shape(x: torch.Tensor, weight: torch.Tensor) -> tuple[int, ...]:
    return *x.shape[:-1], weight.shape[-1] * (8 if weight.dtype == torch.int32 else 1)  # int32 packs eight int4


FORMULAS: dict[str, Callable[[Any], Any]] = {
    "npu_rms_norm": lambda c: _rms_norm(c.first, c.gamma, c.epsilon),
    "npu_gemma_rms_norm": lambda c: _rms_norm(c.first, c.gamma + 1, c.epsilon),
    "npu_add_rms_norm": lambda c: (*_rms_norm(c.x1 + c.x2, c.gamma, c.epsilon), c.x1 + c.x2),
    "npu_add_layer_norm": _add_layer_norm,
    "npu_deep_norm": lambda c: (_result(c, c.x.shape), *(_result(c, (*c.x.shape[:-1], 1), torch.float32),) * 2),
    "npu_group_norm_silu": lambda c: _group_norm(c, c.group),
    "npu_group_norm_swish": lambda c: _group_norm(c, c.num_groups),
    "npu_rotary_mul": lambda c: _rotate(c.first, c.r1, c.r2, c.rotary_mode),
    "npu_apply_rotary_pos_emb": lambda c: tuple(_rotate(x, c.cos, c.sin, c.rotary_mode) for x in (c.query, c.key)),
    "npu_swiglu": lambda c: _gated(c.first, c.dim, functional.silu, True)[0],
    "npu_geglu": lambda c: _gated(c.first, c.dim, _gelu("tanh" if c.approximate else "none"), c.activate_left),
    "npu_gelu_mul": lambda c: _gated(c.first, -1, _gelu(c.approximate), True)[0],
    "npu_gelu": lambda c: functional.gelu(c.first, approximate=c.approximate),
    **dict.fromkeys(("npu_fast_gelu", "fast_gelu"), lambda c: c.first * torch.sigmoid(1.702 * c.first)),
    "npu_silu": lambda c: functional.silu(c.first),
    "npu_mish": lambda c: functional.mish(c.first),
    "npu_scaled_masked_softmax": lambda c: (c.x * c.scale).masked_fill(c.mask, -1e4).softmax(-1),
    **dict.fromkeys(("npu_fusion_attention", "npu_fusion_attention_v2"), _fusion_attention),
    **dict.fromkeys(("npu_prompt_flash_attention", "npu_incre_flash_attention"), _attention_output),
    **dict.fromkeys(("npu_fused_infer_attention_score", "npu_fused_infer_attention_score_v2"), _infer_attention),
    "npu_linear": lambda c: functional.linear(c.input, c.weight, c.bias),
    "npu_bmmV2": lambda c: c.first @ c.mat2,
    "npu_ffn": lambda c: _result(c, (*c.x.shape[:-1], c.weight2.shape[-1])),
    "npu_grouped_matmul": _grouped_matmul,
    "npu_mm_all_reduce_base": lambda c: _result(c, _product_shape(c.x1, c.x2)),
    "npu_weight_quant_batchmatmul": lambda c: _result(c, _product_shape(c.x, c.weight)),
    "npu_quant_matmul": lambda c: _result(c, _product_shape(c.x1, c.x2), dtype_from(c.output_dtype, torch.int8)),
    "npu_quantize": lambda c: _result(c, c.first.shape, dtype_from(c.dtype, torch.int8)),
    "npu_anti_quant": lambda c: _result(c, c.x.shape, dtype_from(c.dst_dtype, torch.float16)),
    "npu_dynamic_quant": lambda c: (
        _result(c, c.input.shape, dtype_from(c.dst_type, torch.int8)),
        _result(c, c.input.shape[:-1], torch.float32),
    ),
    "npu_moe_token_permute": _permute_tokens,
    "npu_moe_token_unpermute": _unpermute_tokens,
    "npu_moe_gating_top_k_softmax": _top_k_gate,
    "npu_moe_gating_top_k": lambda c: (*_top_k_gate(c)[:2], c.x.float().softmax(-1)),
    "npu_moe_init_routing": _start_routing,
    "npu_moe_init_routing_v2": _start_routing_v2,
    "npu_moe_finalize_routing": _finish_routing,
    "npu_moe_compute_expert_tokens": lambda c: c.first.long().bincount(minlength=c.num_expert).cumsum(0).int(),
    "npu_cross_entropy_loss": _cross_entropy,
    "npu_format_cast": lambda c: c.first.clone(),
    "get_npu_format": lambda _: 2,  # the plain layout, which the vendor calls ND
    "npu_dtype_cast": lambda c: c.first.to(dtype_from(c.dtype, c.first.dtype), copy=True),
    "npu_transpose": lambda c: c.first.permute(c.perm).contiguous(),
    "npu_confusion_transpose": _confusion_transpose,
    "npu_clipped_swiglu": lambda c: _result(c, c.x.chunk(2, c.dim)[0].shape),
    "npu_dynamic_quant_asymmetric": lambda c: (
        _result(c, c.input.shape, dtype_from(c.dst_type, torch.int8)),
        *(_result(c, c.input.shape[:-1], torch.float32),) * 2,
    ),
    "npu_trans_quant_param": lambda c: _result(c, c.scale.shape, torch.int64),
    "npu_convert_weight_to_int4pack": lambda c: _result(c, (*c.weight.shape[:-1], c.weight.shape[-1] // 8)),
    "npu_moe_gating_top_k_softmax_v2": lambda c: (*_top_k_gate(c)[:2], c.x.float().softmax(-1)),
    "npu_mm_reduce_scatter_base": lambda c: _result(c, (len(c.first) // c.world_size, c.x2.shape[1])),
    "npu_all_gather_base_mm": lambda c: tuple(
        _result(c, (len(c.first) * c.world_size, matrix.shape[1])) for matrix in (c.x2, c.first)
    ),
    "npu_transpose_batchmatmul": lambda c: (
        c.input.permute(c.perm_x1 or (0, 1, 2)) @ c.weight.permute(c.perm_x2 or (0, 1, 2))
    ).transpose(0, 1),
    "npu_fused_attention_score": lambda c: _result(c, c.first.transpose(1, 2).flatten(2).flatten(0, 1).shape),
    "npu_softmax_cross_entropy_with_logits": lambda c: -(c.first.log_softmax(-1) * c.labels).sum(-1),
    "_npu_dropout": lambda c: (functional.dropout(c.first, c.p), _dropout_mask(c.first)),
    "npu_dropout_with_add_softmax": lambda c: (_dropout_mask(c.first), *((c.first + c.x1).softmax(c.dim),) * 2),
    "npu_gather_sparse_index": lambda c: c.input[c.index],
    "npu_conv3d": lambda c: functional.conv3d(c.input, c.weight, c.bias, c.stride, c.padding, c.dilation, c.groups),
    "npu_max": lambda c: tuple(
        part if part.is_floating_point() else part.int() for part in c.first.max(c.dim, c.keepdim)
    ),
    "npu_pad": lambda c: _result(
        c, [size + sum(c.paddings[2 * index :][:2]) for index, size in enumerate(c.input.shape)]
    ),
    "npu_slice": lambda c: c.first[
        tuple(slice(index, index + length) for index, length in zip(c.offsets, c.size, strict=True))
    ].clone(),
    "npu_indexing": lambda c: c.first[tuple(map(slice, c.begin, c.end, c.strides))].clone(),
    "npu_roi_align": lambda c: _result(c, (len(c.rois), c.first.shape[1], c.pooled_height, c.pooled_width)),
    "npu_ciou": lambda c: _result(c, (c.gtboxes.shape[1] if c.is_cross else 1, c.first.shape[1])),
    "npu_one_hot": lambda c: _result(c, (*c.first.shape, c.depth), torch.float32),
}


def _true(arguments: dict[str, str]) -> dict[str, tuple[Callable[[Any], Any], str]]:
    return {name: (FORMULAS[name], followed) for names, followed in arguments.items() for name in names.split()}


# Each formula that gives true values, with the optional arguments that it follows. Any other must have its default.
TRUE_VALUES = {
    **_true(
        {
            "npu_rms_norm npu_gemma_rms_norm npu_add_rms_norm": "epsilon",
            "npu_add_layer_norm": "epsilon additional_output",
            "npu_rotary_mul": "rotary_mode",
            "npu_swiglu npu_geglu npu_gelu_mul npu_gelu": "dim approximate activate_left",
            "npu_silu npu_mish npu_format_cast npu_dtype_cast npu_transpose npu_confusion_transpose": "",
            "npu_scaled_masked_softmax": "scale",
            "npu_linear": "bias",
            "npu_moe_token_permute npu_moe_token_unpermute": "probs",
            "npu_cross_entropy_loss": "weight ignore_index reduction label_smoothing",
        }
    ),
    "npu_grouped_matmul": (_one_grouped_product, "group_list split_item group_type group_list_type"),
    **ATTENTION,
}
