"""Remembers calls that have gone the whole way, so that their repeats need only be counted.

A call repeats another if the same line makes it, with the same default dtype, and with arguments of the same dtypes,
ranks, places and flags. So a repeat breaks no rule of placement that the first call kept. Calls that autograd records
never repeat, since their gradients must be found later.
"""

import dataclasses
from collections.abc import Hashable
from typing import Any, NamedTuple

import torch

from opcheck.speed.flow import Operation
from opcheck.torch_tools import internals, storages
from opcheck.tracer.call import HOST, TracedCall, type_of
from opcheck.tracer.card.emulation import Emulation
from opcheck.tracer.card.tags import UNTAGGED, Tag
from opcheck.tracer.record.call_log import LoggedCall
from opcheck.tracer.record.examples import depends_on_sizes
from opcheck.tracer.record.recorder import Recorder

MAX_REPEATS = 200_000


class RepeatKeys(NamedTuple):
    """The keys under which a call can be remembered."""

    usual: Hashable
    exact: Hashable  # it adds sizes and numbers, since other ones would give its line another case
    kwargs: dict[str, Any]  # as the program gave them


@dataclasses.dataclass(frozen=True, slots=True)
class Repeat:
    logged: LoggedCall | None  # None for a call that does not count
    tags: tuple[Tag, ...]  # for each result; none if the results share the inputs' memory
    sole_tag: Tag | None  # for the usual call, which has one fresh result to tag
    real_device: torch.device | None  # what its `device` argument really is
    current_card: torch.device | None  # for a call that names a card, since a name with no index means the current one
    needs_no_run: bool  # it is a move to where its input already is
    operation: Operation | None  # for the tape, if it computes


class Repeats:
    def __init__(self, emulation: Emulation, recorder: Recorder) -> None:
        self._cards = emulation.cards
        self._recorder = recorder
        self.known: dict[Any, Any] = {}
        emulation.run.log.on_fork.append(self.known.clear)

    def learn(self, keys: RepeatKeys, logged: LoggedCall | None, call: TracedCall) -> None:
        """Remember a call that has gone the whole way, if torch alone can make it again."""
        if len(self.known) >= MAX_REPEATS or not self._is_counted_alike(logged, call):
            return
        needs_no_run = call.is_a_conversion and bool(call.destination) and call.result is call.inputs[0]
        if not _stays_where_it_is(call, keys, needs_no_run):
            return
        input_addresses = set(map(storages.storage_address, call.inputs))
        fresh = [output for output in call.outputs if storages.storage_address(output) not in input_addresses]
        if any(output.requires_grad for output in fresh) or not all(map(internals.is_plain, call.outputs)):
            return
        key = keys.exact if logged and logged.wants_sizes else keys.usual
        self.known[key] = self._repeat_of(call, logged, bool(fresh), needs_no_run)

    def _is_counted_alike(self, logged: LoggedCall | None, call: TracedCall) -> bool:
        """Return whether a repeat would be recorded just as this call was."""
        if logged:
            return not depends_on_sizes(logged.key.op) and logged.key.phase != "backward"
        return not call.ran_a_kernel or (call.device == HOST and self._recorder.has_seen_a_card)

    def _repeat_of(self, call: TracedCall, logged: LoggedCall | None, is_fresh: bool, needs_no_run: bool) -> Repeat:
        cards = self._cards
        tags = tuple(map(cards.tags.of, call.outputs)) if is_fresh else ()
        sole_tag = real_device = current_card = None
        if len(tags) == 1 and tags[0] is not UNTAGGED:
            sole_tag = tags[0]
        if call.destination:
            real_device = cards.real_device(call.destination)
            if type_of(call.destination) == cards.shown:
                current_card = cards.card()
        return Repeat(logged, tags, sole_tag, real_device, current_card, needs_no_run, call.operation)

    def exactly(self, keys: RepeatKeys) -> Repeat | None:
        """Return the call that had the very same sizes. Once its line needs no more cases, any sizes repeat it."""
        repeat: Repeat | None = self.known.get(keys.exact)
        if repeat and repeat.logged and not repeat.logged.wants_sizes:
            self.known[keys.usual] = repeat
        return repeat


def _stays_where_it_is(call: TracedCall, keys: RepeatKeys, needs_no_run: bool) -> bool:
    """Return whether a call copies nothing between devices. A factory with a `device` does not."""
    if call.destination is None:
        return True
    if needs_no_run:
        return "memory_format" not in call.kwargs
    if call.is_a_conversion and call.destination != call.places[0]:
        return False
    return keys.kwargs.get("device") is not None
