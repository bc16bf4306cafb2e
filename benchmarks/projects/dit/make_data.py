"""Writes the config of Stable Diffusion's autoencoder, under its name on the Hub, and no weights."""

import torch
from diffusers import AutoencoderKL

blocks = {"down_block_types": ["DownEncoderBlock2D"] * 4, "up_block_types": ["UpDecoderBlock2D"] * 4}
with torch.device("meta"):
    model = AutoencoderKL(**blocks, block_out_channels=[128, 256, 512, 512], layers_per_block=2, sample_size=256)
model.save_config("up/stabilityai/sd-vae-ft-ema")
