"""What the tracer knows of each tensor's memory. A tag is kept by storage, so views share it."""

from typing import Any, NamedTuple

import torch

from opcheck.torch_tools import internals
from opcheck.tracer.memory import Memory
from opcheck.tracer.places import Birthplace


class Tag(NamedTuple):
    device: torch.device | None = None  # the device that the program sees it on
    origin: Birthplace | None = None  # where its dtype comes from
    widened: bool = False  # it is float64 only through a cast on the device


UNTAGGED = Tag()


class Tags:
    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        # A weak reference keeps a dead storage's address from going to another, so a tag is never inherited.
        self._by_storage: dict[int, tuple[Tag, Any]] = {}
        self._sweep_at = 64

    def of(self, tensor: torch.Tensor) -> Tag:
        found = self._by_storage.get(internals.storage_address(tensor))
        return found[0] if found else UNTAGGED

    def of_storage(self, storage: Any) -> Tag:
        return self.at(internals.address_of(storage))

    def at(self, address: int) -> Tag:
        found = self._by_storage.get(address)
        return found[0] if found else UNTAGGED

    def at_pointer(self, pointer: int) -> Tag:
        """Return the tag of the memory on a device that holds this address."""
        for tag, reference in list(self._by_storage.values()):
            storage = internals.live_storage(reference) if tag.device else None
            if storage is not None and 0 <= pointer - storage.data_ptr() < storage.nbytes():
                return tag
        return UNTAGGED

    def put(self, tensor: torch.Tensor, tag: Tag) -> None:
        if (storage := internals.storage_of(tensor)) is not None:
            self.put_storage(storage, tag)

    def put_storage(self, storage: Any, tag: Tag) -> None:
        reference = internals.weak_storage(storage)
        self._by_storage[reference.cdata] = tag, reference
        if tag.device is not None:
            self.memory.hold(reference, storage.nbytes(), tag.device.index)
        if len(self._by_storage) > self._sweep_at:
            for address, (_, old) in list(self._by_storage.items()):
                if old.expired():
                    self._by_storage.pop(address, None)
                    self.memory.release(address)
            # Soon again: each dead reference pins a few bytes between large blocks, which fragments the heap.
            self._sweep_at = 64 + len(self._by_storage) * 3 // 2
