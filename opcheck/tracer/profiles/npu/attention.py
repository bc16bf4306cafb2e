"""Whether the NPU's attention is fused."""

from opcheck.speed.fused_attention import obstacle_to_fusing
from opcheck.torch_tools.tensors import dtype_name
from opcheck.tracer.call import TracedCall
from opcheck.tracer.patches import argument


def fuses_attention(call: TracedCall) -> bool:
    """Return whether a call takes the fused path."""
    *tensors, mask = (
        argument(call.args, call.kwargs, *name) for name in enumerate(("query", "key", "value", "attn_mask"))
    )
    if tensors[0].is_nested:
        return True
    mask_dtype = None if mask is None else dtype_name(mask.dtype)
    return not obstacle_to_fusing([tensor.shape for tensor in tensors], dtype_name(tensors[0].dtype), mask_dtype)
