"""An Apple GPU."""

from opcheck.devices.description import Chip, Device

DEVICE = Device(
    type="mps",
    title="an Apple GPU",
    url="https://github.com/pytorch/pytorch/tree/v2.13.0/torch/mps",
    chips={"mps": Chip("Apple GPU", largest_gib=512, most_cards=1)},
)
