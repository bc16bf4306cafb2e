"""Does this PyTorch operator, in this dtype, work on this device?

Workers import this package in interpreters that have only torch, so the API loads on first use.
"""

from typing import TYPE_CHECKING

from opcheck.core.version import VERSION

__version__ = VERSION
__all__ = [
    "Cell",
    "Finding",
    "OpcheckError",
    "Report",
    "Status",
    "Target",
    "Trace",
    "Verdict",
    "check",
    "load",
    "run",
    "tracing",
]

if TYPE_CHECKING:
    from opcheck.api import (
        Cell,
        Finding,
        OpcheckError,
        Report,
        Status,
        Target,
        Trace,
        Verdict,
        check,
        load,
        run,
        tracing,
    )
else:

    def __getattr__(name: str) -> object:
        import importlib

        if name not in __all__:
            raise AttributeError(f"module 'opcheck' has no attribute {name!r}")
        return getattr(importlib.import_module("opcheck.api"), name)
