"""Watches imports of torch_npu and of packages that need CUDA. Only the user's own imports are noted."""

import builtins
import importlib
import importlib.util
import sys
from typing import Any

from opcheck.tracer.emulate.machine import Machine
from opcheck.tracer.emulate.stubs import Stub
from opcheck.tracer.places import Owner

_TRANSFER = "transfer_to_npu"


def install(machine: Machine) -> None:
    watcher = _Watcher(machine)
    machine.patches.replace(builtins, "__import__", watcher.import_statement)
    machine.patches.wrap(importlib, "import_module", watcher.import_module)
    machine.patches.wrap(importlib.util, "find_spec", watcher.find_spec)


class _Watcher:
    def __init__(self, machine: Machine) -> None:
        self._machine, self._import, self._find_spec = machine, builtins.__import__, importlib.util.find_spec
        self._watched = frozenset({*machine.job.packages, "torch_npu"})

    def import_statement(self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0):  # type: ignore[no-untyped-def]
        top = name.partition(".")[0]
        if not level and top in self._watched and (stub := self._stand_in(name, fromlist or ())):
            return stub if fromlist else Stub(self._machine, top)
        return self._import(name, globals, locals, fromlist, level)

    def import_module(self, real: Any, name: str, package: str | None = None) -> Any:
        return (name.partition(".")[0] in self._watched and self._stand_in(name, ())) or real(name, package)

    def find_spec(self, real: Any, name: str, package: str | None = None) -> Any:
        machine, top = self._machine, name.partition(".")[0]
        if top == "torch_npu":
            is_there = machine.shown == "npu" or (not machine.job.profile and machine.places.caller_is_user())
            return real(name, package) if is_there else None
        if top not in self._watched or self._is_the_user_s(top):
            return real(name, package)
        if machine.places.caller_is_user():
            machine.uses.note("package", top, guarded=True)
        return real(name, package) if self._can_run(top) else None

    def _stand_in(self, name: str, members: Any) -> Stub | None:
        """Return what an import gives in place of the real module, if anything. It raises if the target would."""
        machine, top = self._machine, name.partition(".")[0]
        if top == "torch_npu":
            self._import_torch_npu(_TRANSFER in (*name.split("."), *members))
            return None
        if self._is_the_user_s(top):
            return None
        is_user = machine.places.caller_is_user()
        guarded = is_user and machine.uses.is_import_guarded()
        if is_user:
            machine.uses.note("package", top, guarded=guarded)
        if self._can_run(top) or (machine.places.caller() is Owner.TORCH and top in sys.modules):
            return None
        if guarded or not is_user:
            raise ModuleNotFoundError(f"No module named {top!r}", name=top)
        machine.ledger.say("stubbed", top)
        return Stub(machine, name)

    def _import_torch_npu(self, transfers: bool) -> None:
        machine = self._machine
        if not machine.places.caller_is_user():
            return
        machine.program_names("npu")
        if machine.shown != "npu":
            if machine.uses.is_import_guarded():
                raise ModuleNotFoundError("No module named 'torch_npu'", name="torch_npu")
            machine.uses.note("package", "torch_npu")
        elif transfers:
            machine.port("transferred")

    def _spec(self, top: str) -> Any:
        module = sys.modules.get(top)
        return getattr(module, "__spec__", None) if top in sys.modules else self._find_spec(top)

    def _can_run(self, top: str) -> bool:
        """Return whether the package is installed, and has the real card that it needs."""
        return not self._machine.is_emulated and self._spec(top) is not None

    def _is_the_user_s(self, top: str) -> bool:
        """Return whether this is a module of the user's own that has the same name."""
        file = getattr(self._spec(top), "origin", None)
        return file is not None and self._machine.places.classify(file)[0] is Owner.USER
