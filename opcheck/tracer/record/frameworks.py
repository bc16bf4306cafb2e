"""Notes the frameworks that a process has loaded, since the verdict names their adaptors."""

import sys

from opcheck.core.facts import FrameworkLoaded
from opcheck.tracer.run import Run

_HAVE_A_VERSION = {"megatron": "megatron.core"}  # where it is not the module itself


def note_frameworks(run: Run) -> None:
    """A package that the gate judges is left out, since its uses say more: whether the program can do without it."""
    for name in run.job.frameworks:
        if name in sys.modules:
            version = getattr(sys.modules.get(_HAVE_A_VERSION.get(name, name)), "__dict__", {}).get("__version__", "")
            if name not in run.job.packages:
                run.log.say(FrameworkLoaded(name, version if isinstance(version, str) else ""))
