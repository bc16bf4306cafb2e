"""Adds up the memory that each card would hold, and notes its peak."""

import threading
from collections import Counter, defaultdict
from typing import Any

from opcheck.torch_tools import storages
from opcheck.tracer.ledger import Ledger
from opcheck.tracer.places import Places

PARAMETERS, GRADIENTS, OPTIMIZER, ACTIVATIONS = "parameters", "gradients", "optimizer state", "activations"
_BLOCK = 512  # the allocators of CUDA and of torch_npu round each tensor up to this
# Finding what has been freed takes a pass over all tensors. It waits until the peak could have grown by this share.
_PRECISION = 0.005


class Memory:
    def __init__(self, ledger: Ledger, places: Places) -> None:
        self._ledger, self._places = ledger, places
        self._held: dict[int, tuple[int, int, str]] = {}  # by a storage's address: bytes, card and role
        self._totals: dict[int, int] = defaultdict(int)  # for each card; they include what was freed unnoticed
        self.lock = threading.RLock()  # an address must stay pinned while another thread looks at it
        self._peak: dict[str, Any] = {}
        self._look_at = 0.0
        self.role = ACTIVATIONS  # of what is allocated now
        self.peak_bytes = 0
        ledger.before_flush.append(self._say_peak)

    def hold(self, address: int, size: int, card: int, role: str = "") -> None:
        """Count a storage, or count it again with a new size. Its address must be pinned until it is released."""
        size, totals = -(-size // _BLOCK) * _BLOCK, self._totals
        old = self._held.get(address)
        if old:
            totals[old[1]] -= old[0]
        self._held[address] = size, card, role or (old[2] if old else self.role)
        totals[card] = total = totals[card] + size
        if total > self._look_at:
            self._look(card)

    def change(self, address: int, size: int | None = None, role: str = "") -> None:
        """Give a storage another size or another role, if it is on a card."""
        if old := self._held.get(address):
            self.hold(address, old[0] if size is None else size, old[1], role)

    def release(self, address: int) -> None:
        if old := self._held.pop(address, None):
            self._totals[old[1]] -= old[0]

    def in_use(self, card: int) -> int:
        """Return the bytes that a card holds now."""
        with self.lock:
            for address in list(filter(storages.is_freed, list(self._held))):
                self.release(address)
        return self._totals[card]

    def _look(self, card: int) -> None:
        if (total := self.in_use(card)) > self.peak_bytes:
            roles: Counter[str] = Counter()
            for size, on, role in list(self._held.values()):
                roles[role] += size * (on == card)
            self.peak_bytes = total
            self._peak = {"bytes": total, "user": self._places.here()[0], "held_by": dict(+roles)}
        self._look_at = self.peak_bytes * (1 + _PRECISION)

    def _say_peak(self) -> None:
        if self._peak:
            self._ledger.emit({"peak": self._peak})
            self._peak = {}
