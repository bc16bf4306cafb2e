"""Stubs for packages that need CUDA. They let a program go on, so that one run finds what comes after them too."""

import contextlib
import dis
import inspect
import re
from collections.abc import Callable
from typing import Any

import torch

from opcheck.core.facts import MadeUp
from opcheck.torch_tools.tensors import tensors_in
from opcheck.tracer.card.shapes import made_up
from opcheck.tracer.handover import give_up, refuse
from opcheck.tracer.profiles.cuda.attention_values import ATTENTION
from opcheck.tracer.profiles.translator import Translator
from opcheck.tracer.stand_ins import StandIn


def _linear(*args: Any, bias: bool = True, **options: Any) -> torch.nn.Linear:
    sizes = [options[key] for key in sorted(options) if key.endswith("_features")]
    return torch.nn.Linear(*args[:2], *sizes, bias=args[2] if len(args) > 2 else bias)  # type: ignore[misc]


def _optimizer(kind: Any) -> Callable[..., Any]:
    return lambda params, lr=1e-3, *_, **__: kind(params, lr=lr)


# By the last part of a name: what torch has that takes the same arguments, and gives results of the same shape.
_EQUIVALENTS: dict[str, Callable[..., Any]] = {
    r"(Fused|Paged)?(AdamW?|LAMB|Lion|AdEMAMix)(8bit|32bit)?": _optimizer(torch.optim.AdamW),
    r"(Fused)?SGD(8bit|32bit)?": _optimizer(torch.optim.SGD),
    r"(Mixed)?(Fused|Fast)?LayerNorm": lambda shape, *_, **__: torch.nn.LayerNorm(shape),
    r"(Mixed|Liger)?(Fused)?RMSNorm": lambda shape, *_, **__: torch.nn.RMSNorm(shape),
    r"Linear(8bitLt|4bit|NF4|FP4)?": _linear,
    r"(Stable)?Embedding": lambda rows, size, *_, **__: torch.nn.Embedding(rows, size),
    r"cdiv": lambda a, b: -(-a // b),
    r"next_power_of_2": lambda n: 1 << (n - 1).bit_length(),
}

# An object keeps its arguments as attributes. These are the names of those that are given by position.
_PARAMETERS = {"triton.Config": ("kwargs", "num_warps", "num_stages", "num_ctas")}


class Stub(StandIn):
    """A module, or anything in it. A call with tensors gives a tensor, and anything else gives another stub."""

    __version__ = "99.0.0"
    __all__: tuple[str, ...] = ()

    def __init__(self, translator: Translator, name: str, stands_for: str) -> None:
        translator.run.blame.stand_ins.note_name(name, stands_for)
        self._translator = translator
        self.stands_for = stands_for
        self.__name__ = name
        self.__qualname__ = name

    def __repr__(self) -> str:
        return f"<opcheck's stub of {self.__name__}>"

    def __getattr__(self, name: str) -> "Stub":
        if name.startswith("__"):
            refuse(AttributeError(name))
        return vars(self).setdefault(name, self._named(f"{self.__name__}.{name}"))  # type: ignore[no-any-return]

    def __getitem__(self, _: Any) -> "Stub":
        return self  # a Triton kernel with its grid, or a generic type

    def __or__(self, _: Any) -> "Stub":
        return self

    __ror__ = __or__

    def __enter__(self) -> "Stub":
        return self

    def __exit__(self, *_: Any) -> None:
        pass

    def __iter__(self) -> Any:
        give_up(f"{self.__name__} is a stub, and opcheck does not know what the real one returns")

    def __instancecheck__(self, _: Any) -> bool:
        return False

    def __mro_entries__(self, _: Any) -> tuple[type, ...]:
        members = {"__init__": _start_module, "stands_for": self.stands_for}
        return (type(self.__name__.rpartition(".")[2], (torch.nn.Module, StandIn), members),)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        name = self.__name__.rpartition(".")[2]
        inputs = tensors_in((args, kwargs))
        run = self._translator.run
        run.blame.stand_ins.note_result(self.stands_for)
        if equivalent := next((made for words, made in _EQUIVALENTS.items() if re.fullmatch(words, name)), None):
            if name[:1].isupper():
                self._end_comparison()
            return equivalent(*args, **kwargs)
        if inputs and not name[:1].isupper():
            with contextlib.suppress(KeyError, TypeError):
                if run.job.compares and self._translator.cards.shown == "cuda":  # no other target has the package
                    return ATTENTION[self.__name__.partition(".")[0], name](*args, **kwargs)
            self._end_comparison()
            return self._results(name, inputs)
        if len(args) == 1 and inspect.isfunction(args[0]) and name not in ("jit", "autotune", "heuristics"):
            return args[0]  # a plain decorator
        if not name[:1].isupper():
            return self._named(self.__name__)
        instance = self._named(f"{self.__name__}.call")
        vars(instance).update(zip(_PARAMETERS.get(self.__name__, ()), args, strict=False), **kwargs)
        return instance

    def _named(self, name: str) -> "Stub":
        return Stub(self._translator, name, self.stands_for)

    def _end_comparison(self) -> None:
        run = self._translator.run
        run.end_comparison(f"a stub stood in for {self.__name__} at {run.places.here_in_words()}")

    def _results(self, name: str, inputs: list[torch.Tensor]) -> Any:
        """Return a made-up tensor like the first input, or as many of them as the caller unpacks."""
        shape = list(inputs[0].shape)
        if "qkvpacked" in name:
            del shape[-3]

        def result() -> torch.Tensor:
            tensor = made_up(shape, inputs[0].dtype, inputs)
            self._translator.cards.tags.put(tensor, self._translator.cards.tags.of(inputs[0]))
            return tensor

        frame = next(self._translator.run.places.callers())[1]
        later = (
            instruction for instruction in dis.get_instructions(frame.f_code) if instruction.offset > frame.f_lasti
        )
        step = next(later, None)
        if step and step.opname == "UNPACK_SEQUENCE":
            return tuple(result() for _ in range(step.argval))
        return result()


def note_stand_in(translator: Translator, api: str, thing: str) -> None:
    """Note that a call of an API gets something made up in place of this thing."""
    run = translator.run
    run.log.say(MadeUp())
    run.blame.stand_ins.note_result(api)
    if translator.cards.shown == "cuda":
        run.log.note(f"{thing} needs a real card, so what it does was not checked")


def _start_module(module: torch.nn.Module, *_: Any, **options: Any) -> None:
    torch.nn.Module.__init__(module)
    vars(module).update(options)
