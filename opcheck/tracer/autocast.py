"""CUDA's autocast policy, for tensors that only play at being on a device: torch's own casts nothing on the CPU.

The lists follow the op reference of torch.amp. Functions written in Python are cast whole, by what they mainly do.
"""

from collections.abc import Callable
from typing import Any

import torch

from opcheck.worker.tensors import map_leaves, tensors_in

_LOWER = frozenset(
    """__matmul__ __rmatmul__ addbmm addmm addmv addr baddbmm bmm chain_matmul conv1d conv2d conv3d conv_tbc
    conv_transpose1d conv_transpose2d conv_transpose3d convolution einsum gru gru_cell linalg_multi_dot linalg_vecdot
    linear lstm lstm_cell matmul mm multi_head_attention_forward mv prelu rnn_relu rnn_relu_cell rnn_tanh rnn_tanh_cell
    scaled_dot_product_attention""".split()  # noqa: SIM905
)
_FLOAT32 = frozenset(
    """__pow__ __rdiv__ __rpow__ __rtruediv__ acos asin binary_cross_entropy_with_logits cdist cosh
    cosine_embedding_loss cosine_similarity cross_entropy cumprod cumsum dist erfinv exp expm1 group_norm
    hinge_embedding_loss huber_loss interpolate kl_div l1_loss layer_norm linalg_matrix_norm linalg_vector_norm log
    log10 log1p log2 log_softmax logsumexp margin_ranking_loss mse_loss multi_margin_loss multilabel_margin_loss
    nll_loss norm normalize pdist poisson_nll_loss pow prod reciprocal renorm rsqrt sinh smooth_l1_loss soft_margin_loss
    softmax softmin softplus sum tan triplet_margin_loss""".split()  # noqa: SIM905
)
_WIDEST = frozenset(
    "addcdiv addcmul atan2 bilinear cross dot grid_sample index_put scatter_add tensordot vdot".split()  # noqa: SIM905
)
_CASTABLE = (torch.float16, torch.bfloat16, torch.float32)
POLICED = _LOWER | _FLOAT32 | _WIDEST
_BY_DEVICE = hasattr(torch, "get_autocast_dtype")  # since torch 2.4


def is_on() -> bool:
    """Asked with no device, a newer torch answers for whichever accelerator has a name, which may be the played NPU."""
    return torch.is_autocast_enabled("cuda") if _BY_DEVICE else torch.is_autocast_enabled()


def cast_arguments(name: str, arguments: Any, cast: Callable[[torch.Tensor, torch.dtype], torch.Tensor]) -> Any:
    """(args, kwargs) as CUDA's autocast would pass them on."""
    args, kwargs = arguments
    if kwargs.get("out") is not None or any(isinstance(value, torch.dtype) for value in (*args, *kwargs.values())):
        return arguments
    lower = torch.get_autocast_dtype("cuda") if _BY_DEVICE else torch.get_autocast_gpu_dtype()
    any_float32 = any(tensor.dtype == torch.float32 for tensor in tensors_in(arguments))
    wanted = torch.float32 if name in _FLOAT32 or (name in _WIDEST and any_float32) else lower
    done: dict[int, torch.Tensor] = {}  # attention asks whether its query is its key

    def change(value: Any) -> Any:
        if not isinstance(value, torch.Tensor) or value.dtype not in _CASTABLE or value.dtype == wanted:
            return value
        if id(value) not in done:
            done[id(value)] = cast(value, wanted)
        return done[id(value)]

    return map_leaves(change, arguments)
