"""What a patched file may need to have defined. It is plain torch, so the program never depends on opcheck."""

import re

# `$NAME` stands for another definition, or for the thing's own name. Each comes after those that it needs.
DEFINITIONS = {
    "DEVICE_TYPE": '$DEVICE_TYPE = "npu" if hasattr(torch, "npu") and torch.npu.is_available() else "cuda"',
    "DEVICE_MODULE": "$DEVICE_MODULE = getattr(torch, $DEVICE_TYPE)",
    "COLLECTIVE_BACKEND": '$COLLECTIVE_BACKEND = "hccl" if $DEVICE_TYPE == "npu" else "nccl"',
    "card_device": """\
def $card_device(which):
    return torch.device($DEVICE_TYPE, which) if which is None or isinstance(which, int) else which""",
    "device_capability": """\
def $device_capability(device=None):
    if $DEVICE_TYPE == "npu":  # it has none, so this says only whether it has bfloat16
        return (8, 0) if torch.npu.is_bf16_supported() else (7, 0)
    return torch.cuda.get_device_capability(device)""",
    "nvtx_range": """\
def $nvtx_range(msg, *args, **kwargs):
    if $DEVICE_TYPE == "npu":
        return torch.profiler.record_function(msg)
    return torch.cuda.nvtx.range(msg, *args, **kwargs)""",
    "attention": """\
def $attention(q, k, v, dropout_p=0.0, softmax_scale=None, causal=False):
    # As in flash-attn, tensors are [batch, tokens, heads, width], and the last query sees every key.
    q, k, v = (x.transpose(1, 2) for x in (q, k, v))
    if k.size(1) != q.size(1):
        k, v = (x.repeat_interleave(q.size(1) // x.size(1), dim=1) for x in (k, v))
    mask = None
    if causal and q.size(2) != k.size(2):
        mask = torch.ones(q.size(2), k.size(2), dtype=torch.bool, device=q.device).tril(k.size(2) - q.size(2))
    result = torch.nn.functional.scaled_dot_product_attention(
        q, k, v, mask, dropout_p, is_causal=causal and mask is None, scale=softmax_scale
    )
    return result.transpose(1, 2).contiguous()""",
    "qkv_attention": """\
def $qkv_attention(qkv, *args, **kwargs):
    return $attention(*qkv.unbind(2), *args, **kwargs)""",
    "kv_attention": """\
def $kv_attention(q, kv, *args, **kwargs):
    return $attention(q, *kv.unbind(2), *args, **kwargs)""",
    "varlen_attention": """\
def $varlen_attention(q, k, v, cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k, *args, **kwargs):
    # Tensors are [tokens, heads, width], with one sequence after another.
    rows, columns = cu_seqlens_q.tolist(), cu_seqlens_k.tolist()
    parts = zip(q.tensor_split(rows[1:-1]), k.tensor_split(columns[1:-1]), v.tensor_split(columns[1:-1]))
    return torch.cat([$attention(*(x[None] for x in part), *args, **kwargs)[0] for part in parts])""",
    "biased_attention": """\
def $biased_attention(query, key, value, attn_bias=None, p=0.0, scale=None, is_causal=False):
    # As in xformers, tensors are [batch, tokens, heads, width], or [batch, tokens, width].
    q, k, v = (x.transpose(1, 2) if x.dim() == 4 else x for x in (query, key, value))
    result = torch.nn.functional.scaled_dot_product_attention(q, k, v, attn_bias, p, is_causal, scale=scale)
    return result.transpose(1, 2).contiguous() if query.dim() == 4 else result""",
}
REFERENCE = re.compile(r"\$(\w+)")


def with_dependencies(names: set[str]) -> list[str]:
    """Return these definitions and all that they refer to, in the order in which a file must have them."""
    for name in reversed(DEFINITIONS):
        if name in names:
            names = names | set(REFERENCE.findall(DEFINITIONS[name]))
    return [name for name in DEFINITIONS if name in names]
