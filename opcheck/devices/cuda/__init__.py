"""An NVIDIA GPU."""

from opcheck.devices.description import Chip, Device

DEVICE = Device(
    type="cuda",
    title="an NVIDIA GPU",
    url="https://github.com/pytorch/pytorch/tree/v2.13.0/torch/cuda",
    chips={"cuda": Chip("NVIDIA sm_80 or later", largest_gib=288, most_cards=32)},
    backend="nccl",
    visible_cards="CUDA_VISIBLE_DEVICES",
)
