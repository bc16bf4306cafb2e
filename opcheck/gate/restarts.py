"""Says whether a job that has failed can get further, if it starts again with other settings."""

import dataclasses
from typing import NamedTuple

from opcheck.core import facts
from opcheck.core.job import Job
from opcheck.core.trace import Trace
from opcheck.core.use_names import DEMAND
from opcheck.gate.job_facts import JobFacts
from opcheck.gate.watch import INTERRUPTED

MOST_RESTARTS = 3


class Restart(NamedTuple):
    job: Job
    reason: str


def restart_of(job: Job, trace: Trace, said: JobFacts) -> Restart | None:
    """Return how to start the job again, or None if its run stands."""
    if trace.failure in ("", INTERRUPTED):
        return None
    if DEMAND in trace.stopped_by:
        return _past_a_demand(job, trace)
    if not trace.stopped_by and not job.whole_loops:
        return _with_a_whole_loop(job, said)
    return None


def _past_a_demand(job: Job, trace: Trace) -> Restart | None:
    """A library's files are rewritten only once one of them has stopped a run."""
    lines = [use.library for use in trace.uses if use.name == DEMAND and use.library]
    new = [line for line in lines if line.file not in job.demanding_files and not line.file.startswith("torch/")]
    if not new:
        return None
    files = (*job.demanding_files, *(line.file for line in new))
    return Restart(dataclasses.replace(job, demanding_files=files), f"it can go on past the test for CUDA at {new[0]}")


def _with_a_whole_loop(job: Job, said: JobFacts) -> Restart | None:
    """The failure may come of the loop that --steps cut last, as when a score needs all its results."""
    last = max(said.of(facts.LoopCut), key=lambda cut: cut.when, default=None)
    if not last or not last.may_be_needed_whole:
        return None
    loop = "{}:{}".format(*last.place)
    return Restart(dataclasses.replace(job, whole_loops=(loop,)), f"it may need all the turns of the loop at {loop}")
