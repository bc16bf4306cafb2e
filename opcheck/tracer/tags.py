"""What the tracer knows of each tensor's memory. A tag is kept by storage, so views share it."""

from typing import Any, NamedTuple

import torch

from opcheck.tracer.places import Origin
from opcheck.worker import internals


class Tag(NamedTuple):
    device: torch.device | None = None  # the device that the CPU plays for it
    origin: Origin | None = None  # where its dtype first arose
    widened: bool = False  # it is float64 only through a cast on the device


UNTAGGED = Tag()


class Tags:
    def __init__(self) -> None:
        # A weak reference keeps a dead storage's address from going to another, so a tag is never inherited.
        self._by_storage: dict[int, tuple[Tag, Any]] = {}
        self._sweep_at = 64

    def of(self, tensor: torch.Tensor) -> Tag:
        found = self._by_storage.get(internals.storage_address(tensor))
        return found[0] if found else UNTAGGED

    def put(self, tensor: torch.Tensor, tag: Tag) -> None:
        if (storage := internals.storage_of(tensor)) is not None:
            self.put_storage(storage, tag)

    def put_storage(self, storage: Any, tag: Tag) -> None:
        reference = internals.weak_storage(storage)
        self._by_storage[reference.cdata] = tag, reference
        if len(self._by_storage) > self._sweep_at:
            for address, (_, old) in list(self._by_storage.items()):
                if old.expired():
                    self._by_storage.pop(address, None)
            # Soon again: each dead reference pins a few bytes between large blocks, which fragments the heap.
            self._sweep_at = 64 + len(self._by_storage) * 9 // 8
