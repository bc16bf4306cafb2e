"""Device names, as torch spells them."""

import re
from collections.abc import Iterable

from opcheck.core.errors import OpcheckError, unknown_name

DEFAULT_DEVICES = ("cpu", "cuda", "npu")
MAX_CARDS = 64
# torch's own device types, then the names that vendors' plug-ins register.
DEVICE_TYPES = (
    *DEFAULT_DEVICES,
    *("mps", "xpu", "hpu", "xla", "mtia", "maia", "ipu", "ve", "vulkan", "lazy", "meta", "privateuseone"),
    *("mlu", "musa", "sdaa", "gcu", "supa", "neuron", "spyre", "ocl", "openreg"),
)
_EVERYDAY_NAMES = {"gpu": "cuda", "nvidia": "cuda", "rocm": "cuda", "ascend": "npu", "metal": "mps"}


def device_type(device: str) -> str:
    return device.partition(":")[0]


def parse_devices(names: Iterable[str]) -> tuple[str, ...]:
    """Devices in torch's spelling, once each. `npu:0-3` stands for four cards."""
    found: list[str] = []
    for name in names:
        kind, colon, cards = name.strip().lower().partition(":")
        if kind not in DEVICE_TYPES and kind not in _installed_plugins():
            if kind in _EVERYDAY_NAMES:
                raise OpcheckError(f"unknown device {kind!r}; did you mean {_EVERYDAY_NAMES[kind]!r}?")
            raise unknown_name("device", kind, DEVICE_TYPES)
        if not colon or (kind, cards) == ("cpu", "0"):
            found.append(kind)
            continue
        span = re.fullmatch(r"([0-9]{1,2})(?:-([0-9]{1,2}))?", cards.strip())
        if not span or kind == "cpu" or not int(span[1]) <= int(span[2] or span[1]) < MAX_CARDS:
            raise OpcheckError(
                f"bad device {name!r}: write a card as cuda:0, or several as npu:0-3 (below {MAX_CARDS})"
            )
        found += [f"{kind}:{index}" for index in range(int(span[1]), int(span[2] or span[1]) + 1)]
    return tuple(dict.fromkeys(found))


def _installed_plugins() -> tuple[str, ...]:
    """A plug-in that torch autoloads is, by convention, named torch_<device>."""
    from importlib.metadata import entry_points

    return tuple(
        name.removeprefix("torch_")
        for entry in entry_points(group="torch.backends")
        for name in (entry.name, entry.module)
    )
