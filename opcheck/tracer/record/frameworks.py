"""Notes what a process has loaded: frameworks, whose adaptors the verdict names, and the files that `fix` may edit."""

import sys

from opcheck.core.facts import FrameworkLoaded, UserFileLoaded
from opcheck.tracer.places import Owner
from opcheck.tracer.run import Run

_HAVE_A_VERSION = {"megatron": "megatron.core"}  # where it is not the module itself


def note_frameworks(run: Run) -> None:
    """A package that the gate judges is left out, since its uses say more: whether the program can do without it."""
    for name in run.job.frameworks:
        if name in sys.modules:
            version = getattr(sys.modules.get(_HAVE_A_VERSION.get(name, name)), "__dict__", {}).get("__version__", "")
            if name not in run.job.packages:
                run.log.say(FrameworkLoaded(name, version if isinstance(version, str) else ""))


def note_user_files(run: Run) -> None:
    for module in list(sys.modules.values()):
        names = vars(module) if type(module) is type(sys) else {}
        file = names.get("__file__") or getattr(names.get("__loader__"), "path", None)  # a script loses it as it ends
        if isinstance(file, str) and (found := run.places.classify(file))[0] is Owner.USER:
            run.log.say(UserFileLoaded(found[1]))
