"""Where the unusual dtypes of a program come from: the lines at which a change would remove them."""

import dataclasses
import functools
import linecache
import re
import weakref
from types import CodeType
from typing import Any

import torch

from opcheck.core.dtypes import SPELLINGS
from opcheck.core.facts import Maker, Place
from opcheck.torch_tools import modes, storages
from opcheck.torch_tools.tensors import dtype_name
from opcheck.tracer.call import TracedCall
from opcheck.tracer.card.tags import Tags
from opcheck.tracer.places import Birthplace, Owner, origin_line
from opcheck.tracer.run import Run

USUAL = (torch.float32, torch.int64, torch.bool)  # nobody asks where these came from
WIDE = (torch.float64, torch.complex128)
MAX_BIRTHPLACES = 16  # of one dtype in one tensor or call
Birthplaces = tuple[Birthplace, ...]
_LONGEST_STATEMENT = 12  # lines


def joined(*several: Birthplaces) -> Birthplaces:
    """Return the birthplaces of a dtype that comes from all of these."""
    return tuple(sorted({place for places in several for place in places}))[:MAX_BIRTHPLACES]


class Origins:
    def __init__(self, run: Run, tags: Tags) -> None:
        self._places = run.places
        self._tags = tags
        self._defaults: dict[torch.dtype, Birthplaces] = {}
        self._autocasts: dict[torch.dtype, Birthplaces] = {}  # of the context that was entered last
        self._contexts: weakref.WeakKeyDictionary[Any, Birthplaces] = weakref.WeakKeyDictionary()
        self._reads: dict[tuple[torch.dtype, CodeType | None], Birthplaces] = {}  # by each function, and by any
        run.patches.wrap(torch, "set_default_dtype", self._set_default)
        run.patches.wrap(torch.autocast, "__init__", self._make_autocast)
        run.patches.wrap(torch.autocast, "__enter__", self._enter_autocast)

    def _here(self, maker: Maker) -> Birthplaces:
        return (origin_line(*self._places.here(), maker),)

    def _set_default(self, real: Any, d: Any) -> None:
        real(d)
        self._defaults = dict.fromkeys(WIDE if d == torch.float64 else [d], self._here("default"))

    def _make_autocast(self, real: Any, context: Any, *args: Any, **kwargs: Any) -> None:
        real(context, *args, **kwargs)
        if not modes.is_compiling() and modes.running_node() is None:  # a checkpoint only repeats the program's
            self._contexts[context] = self._here("autocast")

    def _enter_autocast(self, real: Any, context: Any) -> Any:
        if not modes.is_compiling() and context in self._contexts and (dtype := modes.dtype_of_autocast(context)):
            self._autocasts[dtype] = self._contexts[context]
        return real(context)

    def note_read(self, tensor: torch.Tensor, dtype: torch.dtype, reader: CodeType) -> None:
        """Note that a function has asked for a tensor's dtype, which it may give to another."""
        self._reads[dtype, reader] = self._reads[dtype, None] = self._tags.of(tensor).born_at

    def note_models(self, tensors: list[torch.Tensor]) -> None:
        """Note that torch has asked for the dtypes of these tensors on its caller's behalf."""
        readers = (frame.f_code for owner, frame in self._places.callers() if owner is not Owner.TORCH)
        for tensor, reader in zip(tensors, readers, strict=False):
            with modes.without_function_modes():
                self.note_read(tensor, tensor.dtype, reader)

    def note(self, call: TracedCall, lines: tuple[Place, Place | None] | None = None, widened: bool = False) -> None:
        """Tag each result of a call that has an unusual dtype with where that comes from."""
        given: dict[tuple[torch.dtype, ...], tuple[Birthplaces, set[int]]] = {}  # a foreach call has hundreds of each
        for output in call.outputs:
            if output.dtype not in USUAL:
                old = self._tags.of(output)
                kin = WIDE if output.dtype in WIDE else (output.dtype,)
                born_at, addresses = given[kin] = given.get(kin) or self._given_to(call, kin)
                is_a_view = storages.storage_address(output) in addresses
                if old.born_at and is_a_view and not (call.is_a_conversion and call.names_a_dtype):
                    continue
                born_at = born_at or self._birth_in(call, output.dtype, lines or self._places.here())
                call.may_repeat = call.may_repeat and not (is_a_view and born_at != old.born_at)
                is_wide = (
                    old.widened if is_a_view and old.born_at else widened or old.widened
                ) and output.dtype in WIDE
                self._tags.put(output, dataclasses.replace(old, born_at=born_at, widened=is_wide))

    def _given_to(self, call: TracedCall, kin: tuple[torch.dtype, ...]) -> tuple[Birthplaces, set[int]]:
        """Return the birthplaces and the memory of a call's inputs of these dtypes."""
        sources = call.models or ([] if call.names_a_dtype else call.inputs)  # a dtype that is named overrules theirs
        born_at = joined(*(self._tags.of(tensor).born_at for tensor in sources if tensor.dtype in kin))
        return born_at, {storages.storage_address(tensor) for tensor in call.inputs if tensor.dtype in kin}

    def _birth_in(self, call: TracedCall, dtype: torch.dtype, lines: tuple[Place, Place | None]) -> Birthplaces:
        given = (*call.args, *call.kwargs.values())
        if call.api.name == "autocast":
            return self._autocasts.get(dtype) or (origin_line(*lines, "autocast"),)
        if call.names_a_dtype:
            inherited = joined(*(self._tags.of(tensor).born_at for tensor in call.inputs if tensor.dtype == dtype))
            chosen = self._chosen_by_a_caller(dtype) or self._defaults.get(dtype)
            return chosen or inherited or (origin_line(*lines, "argument"),)
        if call.api.name == "lift_fresh" or any(hasattr(value, "__array_interface__") for value in given):
            return (origin_line(*lines, "array"),)
        by_autocast = self._autocasts.get(dtype) if modes.any_autocast() else None  # a real card's casts are not seen
        return by_autocast or self._defaults.get(dtype) or (origin_line(*lines, ""),)

    def _chosen_by_a_caller(self, dtype: torch.dtype) -> Birthplaces:
        """Return the nearest line that spells a dtype, or the birthplaces of the tensor that it was taken from."""
        for owner, frame in self._places.callers():
            statement = "" if owner is Owner.TORCH else _statement(frame.f_code.co_filename, frame.f_lineno)
            if _spellings_of(dtype).search(statement):
                library = None if owner is Owner.USER else self._places.place_of(frame)
                user = self._places.here()[0] if library else self._places.place_of(frame)
                return (origin_line(user, library, "argument"),)
            reader = frame.f_code if (dtype, frame.f_code) in self._reads or ".dtype" not in statement else None
            if statement and (taken := self._reads.get((dtype, reader))):
                return taken
        return ()


@functools.cache
def _spellings_of(dtype: torch.dtype) -> re.Pattern[str]:
    """Return what matches `torch.float64`, `.double()` and `DoubleTensor` for float64."""
    names = "|".join(re.escape(spelling) for spelling, name in SPELLINGS.items() if name == dtype_name(dtype))
    return re.compile(rf"""[.'"]({names})\b""", re.IGNORECASE)


@functools.lru_cache(maxsize=4096)
def _statement(file: str, line: int) -> str:
    """Return the code from a line on, until its brackets are closed."""
    text = ""
    for number in range(line, line + _LONGEST_STATEMENT):
        text += linecache.getline(file, number).partition("#")[0]
        if text.count("(") <= text.count(")"):
            break
    return text
