"""Notes where a program breaks a rule of the card. The run goes on, so that one run lists them all."""

import contextlib
import inspect

import torch

from opcheck.core.card_rules import CardRule
from opcheck.core.facts import Place, RuleBroken
from opcheck.torch_tools import internals, storages
from opcheck.torch_tools.tensors import dtype_name, tensors_in
from opcheck.tracer.call import HOST, TracedCall, is_card
from opcheck.tracer.guards import is_call_guarded
from opcheck.tracer.handover import refuse
from opcheck.tracer.places import Owner
from opcheck.tracer.run import Run


class Breaches:
    def __init__(self, run: Run) -> None:
        self._log = run.log
        self._places = run.places
        self._seen: set[object] = set()

    def refuse(self, rule: CardRule, op: str, says: str, fix: str, error: type[Exception] = RuntimeError) -> None:
        """Note a call at which a card raises this error. It is really raised if a guard expects it."""
        is_guarded = is_call_guarded(self._places, error)
        caller = next((owner for owner, _ in self._places.callers() if owner is not Owner.TORCH), None)
        if not is_guarded or caller is Owner.USER:  # a library that handles the error needs no mention
            self.note(rule, op, says, fix, guarded=is_guarded)
        if is_guarded:
            refuse(error(says))

    def note(
        self, rule: CardRule, op: str, says: str, fix: str, at: Place | None = None, guarded: bool = False
    ) -> None:
        """Note a breach at the line that is running, or at another one. Only a line's first breach of a kind counts."""
        user, library = (at, None) if at else self._places.here()
        if library and library[0].startswith("torch/"):
            library = None
        if (key := (rule, op, user, library, guarded)) not in self._seen:
            self._seen.add(key)
            self._log.write(RuleBroken(rule, op, says, fix, user, library, guarded))


def place_in_words(device: torch.device) -> str:
    """Return a device as a message names it."""
    if device == HOST:
        return "the host"
    if is_card(device):
        return str(device)
    return f"the {device} device"


def described(call: TracedCall, tensor: torch.Tensor) -> str:
    """Return words that tell one of a call's tensors from the others, such as "`weight` (float32 [4, 4])"."""
    sizes = "" if tensor.is_nested else f" {list(tensor.shape)}"
    return f"{argument_name(call, tensor)} ({dtype_name(tensor.dtype)}{sizes})"


def argument_name(call: TracedCall, tensor: torch.Tensor) -> str:
    """Return the name of the argument that holds a tensor, or else its position."""
    names = [f"`{name}`" for name in _parameters_of(call)] or ["the tensor"]
    names += [f"argument {position + 1}" for position in range(len(names), len(call.args))]
    for name, value in (*zip(names, call.args, strict=False), *((f"`{k}`", v) for k, v in call.kwargs.items())):
        for position, item in enumerate(tensors_in(value), 1):
            if item is tensor or storages.share_memory(item, tensor):
                if item is value or len(tensors_in(value)) == 1:
                    return name
                return f"tensor {position} of {name}"
    return "a tensor"


def _parameters_of(call: TracedCall) -> list[str]:
    if call.api.name in ("__getitem__", "__setitem__"):
        return ["tensor", "index", "value"]
    names = internals.argument_names(call.api.name.replace("__", ""), call.args)
    with contextlib.suppress(ValueError, TypeError):
        parameters = inspect.signature(call.function).parameters.values()
        names = [
            parameter.name for parameter in parameters if parameter.kind is parameter.POSITIONAL_OR_KEYWORD
        ] or names
    return ["input" if name == "self" else name for name in names]
