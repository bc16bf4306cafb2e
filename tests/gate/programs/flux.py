"""A small Flux transformer, whose rotary embedding is float64 on CUDA, and float32 on an NPU."""

import diffusers
import torch

sizes = {"in_channels": 4, "attention_head_dim": 16, "joint_attention_dim": 32, "pooled_projection_dim": 32}
layers = {"num_layers": 1, "num_single_layers": 1, "num_attention_heads": 2}
model = diffusers.FluxTransformer2DModel(**sizes, **layers, axes_dims_rope=(4, 4, 8)).cuda()
shapes = {"hidden_states": (1, 16, 4), "encoder_hidden_states": (1, 8, 32), "pooled_projections": (1, 32)}
shapes |= {"timestep": (1,), "img_ids": (16, 3), "txt_ids": (8, 3)}
with torch.no_grad():
    model(**{name: torch.rand(shape, device="cuda") for name, shape in shapes.items()})
