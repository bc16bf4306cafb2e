"""A card's own random state. As on a real card it is a seed and an offset, and the host's state never moves with it."""

import contextlib
import functools
import struct
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch

from opcheck.torch_tools import internals, modes
from opcheck.tracer.card.cards import Cards
from opcheck.tracer.handover import refuse

_STATE = struct.Struct("<QQ")
_STEP = 4  # a card's offset is always a multiple of this
_RANGE = 2**64
_REAL: Any = torch.Generator


class CardGenerator(_REAL):  # type: ignore[misc]
    """A generator for an emulated card. Before each draw, the real one beneath it is seeded from its state."""

    def __new__(cls, place: torch.device, real_device: torch.device, check_state: Callable[[Any], None]) -> Any:
        return _REAL.__new__(cls, real_device)

    def __init__(self, place: torch.device, real_device: torch.device, check_state: Callable[[Any], None]) -> None:
        self._place = place
        self._real_device = real_device
        self._check_state = check_state
        self._seed = _REAL.initial_seed(self)
        self._offset = 0

    device = property(lambda self: self._place)

    def __reduce__(self) -> Any:
        return torch.Generator, (self._place,), (self._seed, self._offset)

    def __setstate__(self, state: tuple[int, int]) -> None:
        self._seed, self._offset = state

    def manual_seed(self, seed: int) -> "CardGenerator":
        self._seed = int(seed) % _RANGE
        self._offset = 0
        return self

    def seed(self) -> int:
        return self.manual_seed(_REAL.seed(self)).initial_seed()

    def initial_seed(self) -> int:
        return int(self._seed)

    def get_offset(self) -> int:
        return self._offset

    def set_offset(self, offset: int) -> "CardGenerator":
        self._offset = int(offset)
        return self

    def get_state(self) -> torch.Tensor:
        with modes.without_function_modes(), modes.without_kernel_modes():
            return torch.tensor(list(_STATE.pack(self._seed, self._offset % _RANGE)), dtype=torch.uint8, device="cpu")

    def set_state(self, new_state: torch.Tensor) -> "CardGenerator":
        self._check_state(new_state)
        with modes.without_function_modes(), modes.without_kernel_modes():
            if new_state.dtype != torch.uint8 or new_state.numel() not in (_STATE.size, _STATE.size // 2):
                refuse(RuntimeError("RNG state is wrong size"))
            self._seed, self._offset = _STATE.unpack(bytes(new_state.tolist()).ljust(_STATE.size, b"\0"))
        return self

    def clone_state(self) -> "CardGenerator":
        return CardGenerator(self._place, self._real_device, self._check_state).graphsafe_set_state(self)

    graphsafe_get_state = clone_state

    def graphsafe_set_state(self, other: "CardGenerator") -> "CardGenerator":
        return self.manual_seed(other.initial_seed()).set_offset(other.get_offset())

    def advance(self) -> int:
        """Seed the real generator for one draw, and return that seed."""
        self._offset += _STEP
        _REAL.manual_seed(self, seed := hash((self._seed, self._offset)) % _RANGE)
        return seed


class RandomState:
    def __init__(self, cards: Cards, check_state: Callable[[Any], None]) -> None:
        self._cards = cards
        self._check_state = check_state
        self._generators: dict[int, CardGenerator] = {}
        self._seed_of_all = torch.initial_seed()
        self._lock = threading.RLock()
        self.draws = 0

    def new_generator(self, place: torch.device) -> CardGenerator:
        """Return a generator of the program's own, for one card."""
        return CardGenerator(place, self._cards.real_device(place), self._check_state)

    def generator(self, index: int) -> CardGenerator:
        """Return the default generator of one card."""
        if index not in self._generators:
            generator = CardGenerator(self._cards.traits.card(index), torch.device("cpu"), self._check_state)
            self._generators[index] = generator.manual_seed(self._seed_of_all)
        return self._generators[index]

    def __getitem__(self, index: int) -> CardGenerator:
        return self.generator(range(self._cards.most())[index])

    def __len__(self) -> int:
        return self._cards.count()

    def seed_all(self, seed: int) -> None:
        self._seed_of_all = int(seed)
        for generator in self._generators.values():
            generator.manual_seed(seed)

    @contextlib.contextmanager
    def drawing(self, card: torch.device) -> Iterator[None]:
        """Return a context in which the CPU's kernels draw from a card's state."""
        host = torch.default_generator
        with self._lock:
            before = host.get_state()
            self.draws = self.draws + 1
            host.manual_seed(self.generator(card.index).advance())
            try:
                yield
            finally:
                host.set_state(before)

    def api(self, index_of: Callable[[Any], int]) -> dict[str, Any]:
        """Return the members of a device's module that deal with random state. `index_of(device)` finds a card."""

        def of(device: Any = None) -> CardGenerator:
            return self.generator(index_of(device))

        def set_rng_state(new_state: torch.Tensor, device: Any = None) -> None:
            of(device).set_state(new_state)

        def set_rng_state_all(new_states: Any) -> None:
            for index, state in enumerate(new_states):
                self.generator(index).set_state(state)

        def manual_seed(seed: int) -> None:
            of().manual_seed(seed)

        return {
            "get_rng_state": lambda device=None: of(device).get_state(),
            "get_rng_state_all": lambda: [self.generator(index).get_state() for index in range(len(self))],
            "set_rng_state": set_rng_state,
            "set_rng_state_all": set_rng_state_all,
            "manual_seed": manual_seed,
            "manual_seed_all": self.seed_all,
            "seed": lambda: manual_seed(_REAL().seed()),
            "seed_all": lambda: self.seed_all(_REAL().seed()),
            "initial_seed": lambda: of().initial_seed(),
        }


@functools.cache
def draws(kernel: Any, name: str) -> bool:
    """Return whether a kernel draws random numbers. The CPU's fused attention has the mark, but has no dropout."""
    return internals.has_tag(kernel, "nondeterministic_seeded") and not name.startswith(("_scaled_dot", "_fused_sdp"))
