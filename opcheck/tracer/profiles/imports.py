"""Watches imports of torch_npu and of packages that need CUDA. A library's import counts only if nothing guards it."""

import builtins
import importlib
import importlib.machinery
import importlib.util
import sys
from typing import Any

from opcheck.core.facts import MadeUp
from opcheck.devices import NPU
from opcheck.tracer.guards import is_import_guarded
from opcheck.tracer.handover import hand_over, refuse
from opcheck.tracer.places import Owner
from opcheck.tracer.profiles.npu import transfer
from opcheck.tracer.profiles.stubs import Stub
from opcheck.tracer.profiles.translator import Translator

_TRANSFER = "transfer_to_npu"


def install(translator: Translator) -> None:
    watcher = _Watcher(translator)
    translator.run.patches.replace(builtins, "__import__", watcher.import_statement)
    translator.run.patches.wrap(importlib, "import_module", watcher.import_module)
    translator.run.patches.wrap(importlib.util, "find_spec", watcher.find_spec)


class _Watcher:
    def __init__(self, translator: Translator) -> None:
        self._translator = translator
        self._import = builtins.__import__
        self._find_spec = importlib.util.find_spec
        self._watched = frozenset({*translator.run.job.packages, "torch_npu"})
        self._stubbed: set[str] = set()
        self._found_as_stubs: set[str] = set()  # a library that then imports one does so only because it is there

    def import_statement(self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0):  # type: ignore[no-untyped-def]
        top = name.partition(".")[0]
        if locals is globals is not None:
            for tell in self._translator.run.on_import:
                tell(globals)
        if not level and top in self._watched and (stub := self._stub_for(name, fromlist or ())):
            return stub if fromlist else Stub(self._translator, top, top)
        return hand_over(self._import, name, globals, locals, fromlist, level)

    def import_module(self, real: Any, name: str, package: str | None = None) -> Any:
        return (name.partition(".")[0] in self._watched and self._stub_for(name, ())) or real(name, package)

    def find_spec(self, real: Any, name: str, package: str | None = None) -> Any:
        translator = self._translator
        top = name.partition(".")[0]
        if top == "torch_npu":
            is_there = translator.cards.shown == NPU.type or (
                not translator.run.job.profile and translator.run.places.caller_is_user()
            )
            return real(name, package) if is_there else None
        if top not in self._watched or self._is_user_module(top):
            return real(name, package)
        if translator.run.places.caller_is_user():
            translator.uses.note("package", top, guarded=True)
        if self._can_run(top):
            return real(name, package)
        if not self._is_provided(top):
            return None
        self._found_as_stubs |= {top} & self._stubbed
        return importlib.machinery.ModuleSpec(name, None)

    def _stub_for(self, name: str, members: Any) -> Stub | None:
        """Return what an import gives in place of the real module, if anything. It raises if the target would."""
        translator = self._translator
        top = name.partition(".")[0]
        if top == "torch_npu":
            self._import_torch_npu(_TRANSFER in (*name.split("."), *members))
            return None
        if self._is_user_module(top):
            return None
        places = translator.run.places
        if places.caller() is Owner.TORCH:
            if not self._can_run(top) and top not in sys.modules:
                refuse(ModuleNotFoundError(f"No module named {top!r}", name=top))
            return None
        is_internal_import = self._is_inside(top)
        guarded = not is_internal_import and is_import_guarded(places)
        if places.caller_is_user() or not (guarded or is_internal_import or top in self._found_as_stubs):
            translator.uses.note("package", top, guarded=guarded)
        if self._can_run(top):
            return None
        if guarded and not self._is_provided(top):
            refuse(ModuleNotFoundError(f"No module named {top!r}", name=top))
        translator.run.log.say(MadeUp())
        self._stubbed.add(top)
        return Stub(translator, name, top)

    def _is_inside(self, top: str) -> bool:
        """Return whether the package is importing a part of itself."""
        frames = (frame for _, frame in self._translator.run.places.callers())
        return any(str(frame.f_globals.get("__name__")).partition(".")[0] == top for frame in frames)

    def _is_provided(self, top: str) -> bool:
        """Return whether the package seems to be there: the user has a build, or the run has gone on with a stub.

        torch is not told, since it would compile kernels.
        """
        is_there = top in self._translator.run.job.provided or top in self._stubbed
        return is_there and self._translator.run.places.caller() is not Owner.TORCH

    def _import_torch_npu(self, transfers: bool) -> None:
        translator = self._translator
        places = self._translator.run.places
        if places.caller_is_user():
            translator.program_names(NPU.type)
        if translator.cards.shown == NPU.type:
            transfer.start_if_asked(translator)
            if transfers and translator.porting.current != "transferred":
                translator.porting.decide("transferred", f"it imports {_TRANSFER} at {places.here_in_words()}")
        elif places.caller_is_user():
            if is_import_guarded(places):
                refuse(ModuleNotFoundError("No module named 'torch_npu'", name="torch_npu"))
            translator.porting.needs(NPU.type)
            translator.uses.note("package", "torch_npu")

    def _spec(self, top: str) -> Any:
        module = sys.modules.get(top)
        if top in sys.modules:
            return getattr(module, "__spec__", None)
        return self._find_spec(top)

    def _can_run(self, top: str) -> bool:
        """Return whether the package is installed, and either has a real card or can do without one."""
        has_a_device_to_run_on = top in self._translator.run.job.portable or not self._translator.cards.is_emulated
        return has_a_device_to_run_on and self._spec(top) is not None

    def _is_user_module(self, top: str) -> bool:
        """Return whether this is a module of the user's own that has the same name."""
        file = getattr(self._spec(top), "origin", None)
        return file is not None and self._translator.run.places.classify(file)[0] is Owner.USER
