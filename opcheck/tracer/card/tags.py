"""What the tracer knows of each tensor's memory. A tag is kept by storage, so views share it."""

import dataclasses
import operator
from typing import Any

import torch

from opcheck.torch_tools import storages
from opcheck.tracer.card.memory import Memory
from opcheck.tracer.places import Birthplace


@dataclasses.dataclass(frozen=True, slots=True, eq=False)
class Tag:
    device: torch.device | None = None  # the device that the program sees it on
    born_at: tuple[Birthplace, ...] = ()  # where its dtype comes from
    widened: bool = False  # it is float64 only through a cast on the device
    is_pinned: bool = False


UNTAGGED = Tag()
_FIELDS = operator.attrgetter(*(field.name for field in dataclasses.fields(Tag)))


class Tags:
    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        # Each of these addresses is pinned, so that it cannot go to another storage, which would inherit the tag.
        self.by_address: dict[int, Tag] = {}
        self._shared = {_FIELDS(UNTAGGED): UNTAGGED}  # tags that say the same are one object, which is quick to hash
        self._sweep_at = 64

    def of(self, tensor: torch.Tensor) -> Tag:
        """Return the tag of a tensor's memory."""
        return self.by_address.get(storages.storage_address(tensor), UNTAGGED)

    def of_storage(self, storage: Any) -> Tag:
        """Return the tag of a storage."""
        return self.by_address.get(storages.address_of(storages.untyped(storage)), UNTAGGED)

    def at_pointer(self, pointer: int) -> Tag:
        """Return the tag of the memory on a device that holds this address."""
        with self.memory.lock:
            for address, tag in list(self.by_address.items()):
                storage = storages.live_storage(address) if tag.device else None
                if storage is not None and 0 <= pointer - storage.data_ptr() < storage.nbytes():
                    return tag
        return UNTAGGED

    def put(self, tensor: torch.Tensor, tag: Tag) -> None:
        if (storage := storages.storage_of(tensor)) is not None:
            self.put_storage(storage, tag)

    def put_storage(self, storage: Any, tag: Tag) -> None:
        storage = storages.untyped(storage)
        self.put_again(storage, storages.address_of(storage), self._shared.setdefault(_FIELDS(tag), tag))

    def put_again(self, storage: Any, address: int, tag: Tag) -> None:
        """Give an untyped storage a tag that `of` has returned."""
        by_address = self.by_address
        device = tag.device
        if address not in by_address:
            storages.pin_address(storage)
        by_address[address] = tag
        if device is not None:
            self.memory.hold(address, storage.nbytes(), device.index)
        if len(by_address) > self._sweep_at:
            self.forget(only_freed=True)
            # Soon again: each pinned address keeps a few bytes between large blocks, which fragments the heap.
            self._sweep_at = 256 + len(self.by_address) * 2

    def forget(self, only_freed: bool = False) -> None:
        with self.memory.lock:
            addresses = list(self.by_address)
            if only_freed:
                addresses = list(filter(storages.is_freed, addresses))
            self.memory.release(addresses)
            for address in addresses:
                del self.by_address[address]
                storages.unpin_address(address)
