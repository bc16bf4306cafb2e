from types import SimpleNamespace

import torch
from lifting import lift

bases = ("ConfigMixin", "FromOriginalModelMixin", "UNet2DConditionLoadersMixin", "PeftAdapterMixin", "ModelMixin")
given = {name: type(name, (), {}) for name in bases} | {"register_to_config": lambda function: function}
unet = lift("src/diffusers/models/unets/unet_2d_condition.py", **given).UNet2DConditionModel
model = SimpleNamespace(time_proj=lift("src/diffusers/models/embeddings.py").Timesteps(8, True, 0))
print(unet.get_time_embed(model, torch.ones(2, 4).cuda(), 0.5).sum())
