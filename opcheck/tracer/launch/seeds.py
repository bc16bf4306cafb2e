"""Gives the runs of a comparison the same random numbers. A seed that the program sets later takes over."""

import itertools
import random
from types import ModuleType
from typing import Any

from opcheck.tracer.patches import argument, with_argument
from opcheck.tracer.run import Run


def seed_python_and_numpy(run: Run) -> None:
    seed = run.log.rank or 0
    made = itertools.count()

    def default_rng(real: Any, *args: Any, **kwargs: Any) -> Any:
        if argument(args, kwargs, 0, "seed") is None:
            args, kwargs = with_argument(args, kwargs, 0, "seed", [seed, next(made)])
        return real(*args, **kwargs)

    def seed_numpy(module: ModuleType) -> None:
        module.seed(seed)
        run.patches.wrap(module, "default_rng", default_rng)

    random.seed(seed)
    run.after_import("numpy.random", seed_numpy)
