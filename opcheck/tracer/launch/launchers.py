"""With `--ranks`, torchrun and `spawn` start only the first rank. Those that any other launcher starts end at once."""

import functools
import os
import subprocess
import sys
from types import ModuleType
from typing import Any

from opcheck.core.job import first_rank_variables
from opcheck.tracer.patches import argument, with_argument
from opcheck.tracer.peers import waiting_for_peers
from opcheck.tracer.run import Run


def install(run: Run) -> None:
    run.after_import("torch.distributed.launcher.api", functools.partial(_patch_torchrun, run))
    if not run.job.ranks:
        return
    if os.environ.get("RANK", "0") != "0" or os.environ.get("LOCAL_RANK", "0") != "0":
        os._exit(0)
    os.environ["WORLD_SIZE"] = str(run.job.ranks)
    run.after_import("torch.multiprocessing.spawn", functools.partial(_patch_spawn, run))


def _patch_torchrun(run: Run, launcher: ModuleType) -> None:
    def launch(real: Any, config: Any, entrypoint: Any, args: list[Any], *more: Any, **options: Any) -> Any:
        if run.job.ranks:
            return _start_first_rank(run.job.ranks, config, entrypoint, args)
        with waiting_for_peers(run, config.min_nodes, "launcher", config.min_nodes * config.nproc_per_node):
            return real(config, entrypoint, args, *more, **options)

    run.patches.wrap(launcher, "launch_agent", launch)


def _start_first_rank(ranks: int, config: Any, entrypoint: Any, args: list[Any]) -> dict[int, Any]:
    """Return what torchrun's agent does: the result of each rank."""
    on_one_host = min(config.nproc_per_node, ranks)
    os.environ.update(
        first_rank_variables(ranks),
        LOCAL_WORLD_SIZE=str(on_one_host),
        GROUP_WORLD_SIZE=str(-(-ranks // on_one_host)),
        ROLE_RANK="0",
        ROLE_WORLD_SIZE=str(ranks),
        TORCHELASTIC_RUN_ID=config.run_id or "none",
    )
    if callable(entrypoint):
        return {0: entrypoint(*args)}
    words = [str(word).replace("${local_rank}", "0") for word in args]
    if code := subprocess.call([entrypoint, *words]):
        sys.exit(code)
    return {0: None}


def _patch_spawn(run: Run, spawn: ModuleType) -> None:
    def start_processes(real: Any, *args: Any, **kwargs: Any) -> Any:
        os.environ["LOCAL_WORLD_SIZE"] = str(argument(args, kwargs, 2, "nprocs", 1))
        args, kwargs = with_argument(args, kwargs, 2, "nprocs", 1)
        return real(*args, **kwargs)

    run.patches.wrap(spawn, "start_processes", start_processes)
