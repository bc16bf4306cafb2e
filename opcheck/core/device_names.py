"""Device names, as torch spells them."""

import re
from collections.abc import Iterable

from opcheck.core.errors import OpcheckError, parse_each, unknown_name
from opcheck.devices import DEVICES, NPU
from opcheck.devices.npu.chips import typed_family

DEFAULT_DEVICES = ("cpu", "cuda", NPU.type)
MAX_CARDS = 64
# torch's own device types, then the names that vendors' plug-ins register.
DEVICE_TYPES = (
    *dict.fromkeys((*DEFAULT_DEVICES, *DEVICES)),
    *("hpu", "xla", "mtia", "maia", "ipu", "ve", "vulkan", "lazy", "meta", "privateuseone"),
    *("mlu", "musa", "sdaa", "gcu", "supa", "neuron", "spyre", "ocl", "openreg"),
)
_EVERYDAY_NAMES = {"gpu": "cuda", "nvidia": "cuda", "rocm": "cuda", "ascend": NPU.type, "metal": "mps"}


def device_type(device: str) -> str:
    """Return `npu` for `npu:1` or for `atlas-a2`."""
    return torch_device(device).partition(":")[0]


def torch_device(device: str) -> str:
    """Return `npu` for an Ascend family such as `atlas-a3`, and any other device as it is."""
    return NPU.type if device in NPU.chips else device


def parse_devices(names: Iterable[str]) -> tuple[str, ...]:
    """Return each device once, as torch spells it. `npu:0-3` gives four cards, and `910B` gives `atlas-a2`."""
    return tuple(dict.fromkeys(device for found in parse_each(_parse_device, names) for device in found))


def _parse_device(name: str) -> list[str]:
    if family := typed_family(name):
        return [family]
    kind, colon, cards = name.strip().lower().partition(":")
    if kind not in DEVICE_TYPES and kind not in _installed_plugins():
        if meant := _EVERYDAY_NAMES.get(kind) or (typed_family(kind) and f"npu:{cards}"):
            raise OpcheckError(f"unknown device {name.strip().lower()!r}; did you mean {meant!r}?")
        raise unknown_name("device", kind, DEVICE_TYPES)
    if not colon or (kind, cards) == ("cpu", "0"):
        return [kind]
    span = re.fullmatch(r"([0-9]{1,2})(?:-([0-9]{1,2}))?", cards.strip())
    if not span or kind == "cpu" or not int(span[1]) <= int(span[2] or span[1]) < MAX_CARDS:
        raise OpcheckError(f"bad device {name!r}: write a card as cuda:0, or several as npu:0-3 (below {MAX_CARDS})")
    return [f"{kind}:{index}" for index in range(int(span[1]), int(span[2] or span[1]) + 1)]


def _installed_plugins() -> tuple[str, ...]:
    """Return the devices of the plug-ins that torch loads. By convention, one is named torch_<device>."""
    from importlib.metadata import entry_points

    return tuple(
        name.removeprefix("torch_")
        for entry in entry_points(group="torch.backends")
        for name in (entry.name, entry.module)
    )
