"""Judges a first run under `--porting auto`: is its porting the right one, or must the job start again?"""

import dataclasses

from msgspec.structs import replace

from opcheck.core import facts
from opcheck.core.circumstances import Given
from opcheck.core.errors import unknown_name
from opcheck.core.job import PORTING_CHOICES, Job, Porting, PortingChoice
from opcheck.core.trace import Trace
from opcheck.gate.job_facts import JobFacts

_DEMANDS_OF_CUDA = ("cuda", "torch.cuda.")  # how the names of such causes start
_RANKS: tuple[Porting, ...] = ("native", "assumed", "transferred")  # the last of them that any process has counts


def parse_porting(spelling: str) -> PortingChoice:
    """Return the choice that a user has typed."""
    for choice in PORTING_CHOICES:
        if spelling.strip().lower() == choice:
            return choice
    raise unknown_name("porting", spelling, PORTING_CHOICES)


def porting_of(said: JobFacts, job: Job) -> facts.Ported:
    """Return how a job has reached the target's device, and why."""
    decided = [decisions[-1] for process in said.by_process if (decisions := said.of(facts.Ported, process))]
    if job.porting == "auto":
        usual = facts.Ported("native", "it needs no other device")
    else:
        usual = facts.Ported(*job.given_porting)
    return max(decided, key=lambda fact: _RANKS.index(fact.porting), default=usual)


def second_job(job: Job, trace: Trace, said: JobFacts) -> Job | None:
    """Return the job to run in place of one that has ended, or None if that run stands."""
    if job.porting != "auto":
        return None
    asked_for_cuda = any(fact.is_user for fact in said.of(facts.ToldOfCuda))
    if not job.profile and trace.profile != "cuda" and not said.of(facts.NeedsPorting):
        # It saw CUDA until it named another device, so its guards were bypassed.
        again = dataclasses.replace(job, porting="native", profile=trace.profile, porting_reason=trace.porting_reason)
        if asked_for_cuda and trace.porting == "native":
            return again
        return None
    reason = _reason_to_port(trace, said, asked_for_cuda) if trace.profile != "cuda" else ""
    if not reason:
        return None
    return dataclasses.replace(job, porting="transfer", porting_reason=reason)


def _reason_to_port(trace: Trace, said: JobFacts, asked_for_cuda: bool) -> str:
    for need in said.of(facts.NeedsPorting):
        return need.reason
    portings = {fact.porting for fact in said.of(facts.Ported)}
    if trace.porting == "assumed" and (asked_for_cuda or "native" in portings):  # in another process
        return trace.porting_reason
    if portings - {"assumed"}:
        return ""
    lacked_cuda = any(name.startswith(_DEMANDS_OF_CUDA) for name in trace.stopped_by) and trace.porting == "native"
    if lacked_cuda or (said.of(facts.ToldOfCuda) and trace.failure and not trace.stopped_by):
        return trace.porting_reason if portings else "without CUDA it fails"
    if said.of(facts.ToldOfCuda) and not trace.device:
        return "without CUDA it uses no card"
    if asked_for_cuda and trace.breaches:
        return "without CUDA it mixes the host with the card"
    return ""


def has_helped(first: Trace, second: Trace, said_first: JobFacts) -> bool:
    """Return whether a second run has got any further. A program with a fault of its own fails in both."""
    if said_first.of(facts.NeedsPorting) or first.porting == "assumed" or second.porting != "assumed":
        return True
    outcomes = [
        (trace.failure, trace.message, trace.device, trace.breaches, len(trace.calls)) for trace in (first, second)
    ]
    return outcomes[0] != outcomes[1]


def without_choices_of_the_host(trace: Trace) -> Trace:
    """Return the trace of a program that keeps to the host with CUDA too. It has not chosen that for want of CUDA."""
    return replace(trace, uses=tuple(use for use in trace.uses if use.given is not Given.CHOSE_THE_HOST))
