"""The names that a vendor's package adds to torch, on a target that lacks that package.

A program that asks for such a name, with `hasattr` or inside a `try`, does not find it. One that simply uses it would
stop there on the target. It gets the emulated member, so that the run goes on and lists all its uses.
"""

import dis
import sys
import types
from typing import Any

from opcheck.tracer.guards import is_call_guarded
from opcheck.tracer.handover import hand_over, refuse
from opcheck.tracer.places import Owner
from opcheck.tracer.run import Run

_READS_AN_ATTRIBUTE = {dis.opmap[name] for name in ("LOAD_ATTR", "LOAD_METHOD", "IMPORT_FROM") if name in dis.opmap}


def add_for_direct_use(run: Run, owner: Any, name: str, member: Any) -> None:
    """Add a member to a module or a class, where only a direct use finds it."""
    if isinstance(owner, types.ModuleType):
        if name in vars(owner):  # an earlier traced block has left it
            run.patches.callback(setattr, owner, name, vars(owner).pop(name))
        run.patches.add(owner, "__getattr__", _module_getter(run, owner, name, member))
    else:
        run.patches.add(owner, name, _ClassMember(run, name, member))


def _is_hidden_from(run: Run, reader: types.FrameType) -> bool:
    """torch itself always finds the member, since it looks a device's module up once the program has named it."""
    if run.places.classify(reader.f_code.co_filename)[0] in (Owner.TORCH, Owner.HIDDEN):
        return False
    is_direct = reader.f_code.co_code[reader.f_lasti] in _READS_AN_ATTRIBUTE
    return not is_direct or is_call_guarded(run.places, AttributeError)


def _module_getter(run: Run, module: types.ModuleType, name: str, member: Any) -> Any:
    earlier = vars(module).get("__getattr__")

    def get(wanted: str) -> Any:
        if wanted == name and not _is_hidden_from(run, sys._getframe(1)):
            return member
        if earlier is None:
            refuse(AttributeError(f"module {module.__name__!r} has no attribute {wanted!r}"))
        return hand_over(earlier, wanted)

    return get


class _ClassMember:
    def __init__(self, run: Run, name: str, member: Any) -> None:
        self._run = run
        self._name = name
        self._member = member

    def __get__(self, instance: Any, owner: type) -> Any:
        reader = sys._getframe(1)
        # Code that reads every name in `dir()` does not spell this one, and expects no error.
        is_spelled = self._name in (*reader.f_code.co_consts, *reader.f_code.co_names)
        if is_spelled and _is_hidden_from(self._run, reader):
            refuse(AttributeError(f"{owner.__name__!r} object has no attribute {self._name!r}"))
        return self._member.__get__(instance, owner)
