"""What autocast casts on CUDA. The lists follow PyTorch's ATen/autocast_mode.h, and a test compares them with it."""

from opcheck.torch_tools import internals
from opcheck.tracer.card.traits import AutocastLists

_LOWER = """_convolution _cudnn_rnn _scaled_dot_product_flash_attention _thnn_fused_gru_cell _thnn_fused_lstm_cell
    addbmm addmm addmv addr baddbmm bmm chain_matmul conv1d conv2d conv3d conv_tbc conv_transpose1d conv_transpose2d
    conv_transpose3d convolution einsum gru_cell linalg_multi_dot linalg_vecdot linear lstm_cell matmul mm mv prelu
    rnn_relu_cell rnn_tanh_cell scaled_dot_product_attention"""
_FLOAT32 = """acos asin binary_cross_entropy_with_logits cdist cosh cosine_embedding_loss cosine_similarity cumprod
    cumsum dist erfinv exp expm1 frobenius_norm group_norm hinge_embedding_loss huber_loss kl_div l1_loss layer_norm
    linalg_matrix_norm linalg_vector_norm log log10 log1p log2 log_softmax logsumexp margin_ranking_loss mse_loss
    multi_margin_loss multilabel_margin_loss native_layer_norm nll_loss nll_loss2d norm nuclear_norm pdist
    poisson_nll_loss pow prod reciprocal renorm rms_norm rsqrt sinh smooth_l1_loss soft_margin_loss softmax softplus sum
    tan triplet_margin_loss upsample_bilinear2d"""
_WIDEST = "addcdiv addcmul atan2 bilinear cross dot grid_sampler index_put scatter_add tensordot vdot"
_BANNED = "binary_cross_entropy"


def autocast_lists() -> AutocastLists:
    """Return the operators that CUDA's autocast casts or refuses."""
    return AutocastLists(*(frozenset(names.split()) for names in (_LOWER, _FLOAT32, _WIDEST, _BANNED)))


def those_with_a_rule_in(dispatch_key: str) -> AutocastLists:
    """Return CUDA's lists, cut to the operators for which this torch has an autocast rule on another device."""
    known = {name.partition(".")[0] for name in internals.aten_overloads() if internals.has_kernel(name, dispatch_key)}
    return AutocastLists(*(names & known for names in vars(autocast_lists()).values()))
