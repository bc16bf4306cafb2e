"""Remembers calls that have been recorded in full, so that their repeats need only be counted.

A call repeats another if the same line makes it, with the same default dtype, and with arguments of the same dtypes,
ranks, places and flags. Calls that autograd records never repeat, since their gradients must be found later.
"""

import dataclasses
from collections.abc import Hashable
from typing import Any, NamedTuple

import torch

from opcheck.torch_tools import internals, storages
from opcheck.torch_tools.tensors import tensors_in
from opcheck.tracer.emulate.machine import HOST, Machine, type_of
from opcheck.tracer.ledger import Tally
from opcheck.tracer.record.books import Watch
from opcheck.tracer.record.examples import depends_on_sizes
from opcheck.tracer.tags import UNTAGGED, Tag

MAX_REPEATS = 200_000


class RepeatKeys(NamedTuple):
    """The keys under which a call can be remembered."""

    usual: Hashable
    exact: Hashable  # it adds sizes and numbers, since other ones would give its line another case


@dataclasses.dataclass(frozen=True, slots=True)
class Repeat:
    tally: Tally | None  # None for a call that does not count
    tags: tuple[Tag, ...]  # for each result; none if the results share the inputs' memory
    sole_tag: Tag | None  # for the usual call, which has one fresh result to tag
    home: torch.device | None  # what its `device` argument really is
    current_card: torch.device | None  # for a call that names a card, since "cuda" means the current one
    needs_no_run: bool  # it is a move to where its input already is


class Repeats:
    def __init__(self, machine: Machine) -> None:
        self._machine, self._tags, self._ledger = machine, machine.tags, machine.ledger

    def learn(
        self,
        keys: RepeatKeys,
        tally: Tally | None,
        watch: Watch,
        inputs: list[torch.Tensor],
        result: Any,
        asked: torch.device | None = None,
        needs_no_run: bool = False,
    ) -> None:
        """Remember a call that has been recorded in full. `asked` is the device that its arguments name, if any."""
        if tally and (depends_on_sizes(tally.key.op) or tally.key.phase == "backward"):
            return
        if tally is None and watch.any and (watch.device != HOST or not self._ledger.has_said_any("device")):
            return
        outputs, old = tensors_in(result), set(map(storages.storage_address, inputs))
        fresh = [output for output in outputs if storages.storage_address(output) not in old]
        if any(output.requires_grad for output in fresh) or not all(map(internals.is_plain, outputs)):
            return
        if len(self._ledger.repeats) < MAX_REPEATS:
            tags = tuple(map(self._tags.of, outputs)) if fresh else ()
            current_card = self._machine.card() if asked and type_of(asked) == self._machine.shown else None
            home = asked and self._machine.home(asked)
            key = keys.exact if tally and tally.wants_case else keys.usual
            sole_tag = tags[0] if len(tags) == 1 and tags[0] is not UNTAGGED else None
            self._ledger.repeats[key] = Repeat(tally, tags, sole_tag, home, current_card, needs_no_run)

    def exactly(self, keys: RepeatKeys) -> Repeat | None:
        """Return the call that had the very same sizes. Once its line needs no more cases, any sizes repeat it."""
        repeat: Repeat | None = self._ledger.repeats.get(keys.exact)
        if repeat and repeat.tally and not repeat.tally.wants_case:
            self._ledger.repeats[keys.usual] = repeat
        return repeat
