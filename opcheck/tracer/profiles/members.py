"""The members that torch.cuda, torch.npu and torch.mps have in common: those of any card, and the facts of the chip."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from opcheck.core.job import CHIP_QUESTION
from opcheck.devices import has_bfloat16
from opcheck.tracer.card.api import card_api
from opcheck.tracer.handover import leaving_the_tracer, refuse
from opcheck.tracer.places import Owner
from opcheck.tracer.profiles import going_on
from opcheck.tracer.profiles.failures import NotOnTheTarget
from opcheck.tracer.profiles.profile import CardFacts
from opcheck.tracer.profiles.translator import Translator

# What a program that cannot do without them is told in place of None: the figures of an A100.
_ON_CUDA = {"major": 8, "minor": 0, "multi_processor_count": 108, "warp_size": 32}


class _Properties:
    """What `get_device_properties` returns."""

    def __init__(self, translator: Translator, facts: CardFacts) -> None:
        self._translator = translator
        self._facts = facts
        self.name = facts.name
        self.total_memory = facts.memory

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            refuse(AttributeError(name))
        module = f"torch.{self._translator.cards.shown}"
        if name not in self._facts.properties:
            refuse(NotOnTheTarget(f"the card has no property {name!r}", name=f"{module}.get_device_properties.{name}"))
        if (value := self._facts.properties[name]) is None:
            return going_on.none_or(self._translator, _ON_CUDA.get(name, 1), f"{module}.get_device_properties", name)
        return value

    def __repr__(self) -> str:
        return f"DeviceProperties(name={self.name!r}, total_memory={self.total_memory // 2**20}MB)"


@functools.lru_cache(maxsize=1)
def shared_members(translator: Translator) -> dict[str, Any]:
    """Return the members of a device's module, by name. The modules share them, so they accept each other's streams."""
    chip = translator.run.job.chip
    cards = translator.cards

    def asked_of_the_chip(answer: Any) -> Any:
        if translator.run.places.caller() is not Owner.TORCH:
            translator.uses.note("api", CHIP_QUESTION)
        return answer

    def facts() -> CardFacts:
        return translator.profile.card_facts(translator.run.job)

    def memory(*_: Any, **__: Any) -> Any:
        return asked_of_the_chip(facts().memory)

    def capability(*_: Any, **__: Any) -> Any:
        if (answer := facts().capability) is None:
            on_cuda = _ON_CUDA["major"], _ON_CUDA["minor"]
            return going_on.none_or(translator, on_cuda, "torch.cuda.get_device_capability", "get_device_capability")
        return answer

    return {
        **card_api(translator.emulation, translator.parse),
        "is_bf16_supported": lambda *_, **__: asked_of_the_chip(has_bfloat16(chip)),
        "get_device_name": lambda *_, **__: facts().name,
        "get_device_capability": capability,
        "get_device_properties": lambda *_, **__: _Properties(translator, asked_of_the_chip(facts())),
        "mem_get_info": lambda *_, **__: (max(memory() - cards.memory.in_use(cards.current), 0), memory()),
        "recommended_max_memory": memory,
    }


def noting(member: Any, note: Callable[[], None]) -> Any:
    """Return a function or a class that calls `note` first, and otherwise acts as `member`."""

    def call(run: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        try:
            note()
            return run(*args, **kwargs)
        except Exception as error:
            leaving_the_tracer(error)
            raise

    if not isinstance(member, type):
        return functools.wraps(member)(lambda *args, **kwargs: call(member, *args, **kwargs))

    class Meta(type(member)):  # type: ignore[misc]
        def __instancecheck__(cls, value: Any) -> bool:
            if cls is noted:
                return isinstance(value, member)
            return bool(super().__instancecheck__(value))

        def __subclasscheck__(cls, other: Any) -> bool:
            if cls is noted:
                return issubclass(other, member)
            return bool(super().__subclasscheck__(other))

        def __call__(cls, *args: Any, **kwargs: Any) -> Any:
            return call(super().__call__, *args, **kwargs)

    noted = Meta(member.__name__, (member,), {})
    return noted


def taking_no_cuda(translator: Translator, name: str, member: Any) -> Any:
    """Return a function of the target's own module. Porting does not translate a CUDA device that it is given."""

    @functools.wraps(member)
    def call(*args: Any, **kwargs: Any) -> Any:
        for value in (*args, *kwargs.values()):
            if isinstance(value, str | torch.device) and str(value).startswith("cuda"):
                translator.parse(value, through=name)
        return member(*args, **kwargs)

    if isinstance(member, type) or not callable(member):
        return member
    return call
