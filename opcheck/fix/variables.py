"""The variables of the environment that an NPU has under another name."""

import re

from opcheck.devices import NPU

ANY_NAME = "|".join(NPU.variables)
_SHARED_ALLOCATOR_OPTIONS = re.compile(r"expandable_segments:(True|False)|max_split_size_mb:\d+")
_NO_CARD_NUMBERS = re.compile(r"|-1|(GPU|MIG)-.*")


def counterpart(name: str, value: str | None) -> str:
    """Return the NPU's variable that takes the same value, or nothing. `value` is None if it is computed."""
    if name == "PYTORCH_CUDA_ALLOC_CONF" and not _SHARED_ALLOCATOR_OPTIONS.fullmatch(value or ""):
        return ""
    if name == "CUDA_VISIBLE_DEVICES" and value is not None:
        cards = list(map(int, re.findall(r"\d+", value)))
        if _NO_CARD_NUMBERS.fullmatch(value) or cards != sorted(cards):  # an NPU takes them only in order
            return ""
    return NPU.variables.get(name, "")
