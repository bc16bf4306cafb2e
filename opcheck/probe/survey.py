"""A CPU worker, for what an importer must ask of torch itself."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from opcheck.core.errors import OpcheckError
from opcheck.probe.worker import Reply, WorkerLost, Workers


@contextmanager
def surveyor() -> Iterator[Callable[..., Reply]]:
    """Yield a function that asks a CPU worker. `ask("environment")` describes the worker."""
    with Workers() as workers:
        worker = workers.start(sys.executable, "cpu")

        def ask(action: str, optional: bool = False, **details: Any) -> Reply:
            try:
                reply = worker.ask(action, **details) if action != "environment" else worker.greeting()
            except WorkerLost as lost:
                raise OpcheckError(f"importing needs a working torch: {lost}") from None
            if "unknown" in reply and not optional:
                raise OpcheckError(reply["unknown"])
            return reply

        yield ask
