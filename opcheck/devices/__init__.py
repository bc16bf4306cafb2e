"""The types of device that opcheck can emulate, one folder each. Nothing here imports torch.

A new folder with a `DEVICE` gives a new target. It may also hold YAML files of claims, as in `knowledge/data`.
"""

import importlib
import pkgutil

from opcheck.devices.description import Chip, Device


def _all_devices() -> dict[str, Device]:
    folders = (module.name for module in pkgutil.iter_modules(__path__) if module.ispkg)
    return {name: importlib.import_module(f"{__name__}.{name}").DEVICE for name in folders}


DEVICES = _all_devices()
CHIPS: dict[str, Chip] = {name: chip for device in DEVICES.values() for name, chip in device.chips.items()}
DEVICE_OF_CHIP = {name: device for device in DEVICES.values() for name in device.chips}
CUDA = DEVICES["cuda"]
NPU = DEVICES["npu"]


def describe(device_type: str) -> Device:
    """Return the description of a type of device. One with no folder, such as the CPU, gets the plainest."""
    plain = Device(type=device_type, title=f"the device {device_type}", url="https://pytorch.org", chips={})
    return DEVICES.get(device_type, plain)


def owner_of(api: str) -> str:
    """Return the type of device that an API belongs to, or nothing if it serves any."""
    return next((device.type for device in DEVICES.values() if device.owns(api)), "")


def has_bfloat16(chip: str) -> bool:
    """Return whether a chip has bfloat16. One that is not known is taken to have it."""
    return chip not in CHIPS or CHIPS[chip].has_bfloat16


def bundled_name(spelling: str) -> str:
    """Return the bundled target's name for any spelling of it."""
    name = spelling.strip().lower()
    if name in DEVICES:
        return next(iter(DEVICES[name].chips))
    typed = (device.typed_chip(name) for device in DEVICES.values())
    return next(filter(None, typed), name)
