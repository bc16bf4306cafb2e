"""Where a program would stop at something that the target lacks, this notes the finding and lets it go on.

It then gets what CUDA would give, so one run lists all that blocks it.
"""

import ast
import functools
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from opcheck.core import answer_uses
from opcheck.core.answer_uses import ERRORS_OF_NONE, Choice
from opcheck.core.circumstances import Given
from opcheck.core.facts import ApiUsed, HostChosen, MadeUp
from opcheck.core.guards import DEVICE_ERRORS, IMPORT_ERRORS
from opcheck.core.syntax_tree import SourceFile, last_name
from opcheck.core.use_names import DEMAND
from opcheck.tracer.guards import may_be_caught
from opcheck.tracer.odd_answers import IS_NONE
from opcheck.tracer.places import Owner, Places, syntax_of
from opcheck.tracer.profiles.demand_rewrite import ASKS_FOR_CUDA

if TYPE_CHECKING:
    from opcheck.tracer.profiles.translator import Translator

T = TypeVar("T")
_OTHER_ERRORS = {"ValueError", "TypeError", "NotImplementedError", "OSError", "SystemExit"}
_USUAL_ERRORS = DEVICE_ERRORS | IMPORT_ERRORS | _OTHER_ERRORS  # with which a program refuses a device
_CHOOSES_A_DEVICE = re.compile(r"(auto|choose|select|get|infer|default)_\w*(device|accelerator)")  # a function's name
_NAMES_CUDA = re.compile(r"""["'](torch\.)?cuda\b""")  # no translation changes a string


def is_a_demand(translator: "Translator", test: str) -> bool:
    """Return whether a test that has failed did so for want of CUDA."""
    pattern = _NAMES_CUDA if translator.porting.is_ported else ASKS_FOR_CUDA
    return translator.cards.shown != "cuda" and pattern.search(test) is not None


def passes_demand(translator: "Translator", test: str, line: int) -> bool:
    """Return whether the run goes on past a failed test. A program whose porting is open starts again with CUDA."""
    places = translator.run.places
    if translator.porting.is_open or not is_a_demand(translator, test) or may_be_caught(places, _USUAL_ERRORS):
        return False
    user, library = places.here()
    if places.caller_is_user():
        user = user[0], line
    else:
        library = places.calling_place()[0], line
    translator.run.log.say(ApiUsed("api", DEMAND, user, library))
    translator.run.log.say(MadeUp())  # what it writes from here on must replace no file
    return True


def none_or(translator: "Translator", on_cuda: T, api: str, name: str) -> T | None:
    """Return None, as the target does. If the calling function would fail at that, note it and return CUDA's answer.

    `name` is the end of the function or the attribute that the line spells.
    """
    places = translator.run.places
    if _caller_answers(places, answer_uses.fails_on_none, name) and not may_be_caught(places, ERRORS_OF_NONE):
        translator.note(api, Given.COMPUTED_WITH)
        translator.run.log.say(MadeUp())
        return on_cuda
    user_reads_version = api == "torch.version.cuda" and places.caller_is_user()
    if user_reads_version and _caller_answers(places, answer_uses.turns_code_off, name):
        translator.note(api, Given.TESTED)
    translator.odd_answers.note(api, IS_NONE)
    return None


def note_no_cuda(translator: "Translator") -> None:
    """Note the line that has been told that there is no CUDA, if it chooses the device by that."""
    places = translator.run.places
    in_libraries = (frame for owner, frame in places.callers() if owner is Owner.LIBRARY)
    if any(_CHOOSES_A_DEVICE.search(frame.f_code.co_name) for frame in in_libraries):
        if not translator.porting.is_in_imports():
            user, library = places.here()
            translator.run.log.say(HostChosen(user, library, is_sure=False))
        return
    choice_by = _choice_for(translator.cards.shown)
    for name in ("is_available", "device_count"):
        if places.caller_is_user() and (choice := _caller_answers(places, choice_by, name)):
            translator.run.log.say(HostChosen(places.here()[0], None, is_sure=choice == Choice.YES))


@functools.cache
def _choice_for(device: str) -> Callable[[SourceFile, ast.AST], int]:
    return functools.partial(answer_uses.choice_by, device=device)


def _caller_answers(places: Places, question: Callable[[SourceFile, ast.AST], int], name: str) -> int:
    owner, frame = next(places.callers(), (None, None))
    if owner is Owner.TORCH or frame is None:
        return 0
    return _answer_at(question, frame.f_code.co_filename, frame.f_lineno or 0, name)


@functools.cache
def _answer_at(question: Callable[[SourceFile, ast.AST], int], file: str, line: int, name: str) -> int:
    """Return the highest answer for the calls and the attributes of this name on a line."""
    tree = syntax_of(file)
    assert isinstance(tree, ast.Module)
    source = SourceFile(tree, b"")
    named = (node for node in source.nodes_on([line]) if isinstance(node, ast.Name | ast.Attribute))
    spelled = (node for node in named if f".{source.full_name(node) or last_name(node)}".endswith(f".{name}"))
    return max((question(source, source.call_of(node) or node) for node in spelled), default=0)
