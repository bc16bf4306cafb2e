"""Says whether a traced job ran to its end, and if it did not, whose fault that was."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from opcheck.core import facts
from opcheck.core.children import exit_description
from opcheck.core.facts import Place
from opcheck.core.job import CELL_MARK
from opcheck.core.text import plural
from opcheck.gate.job_facts import JobFacts

_COMMAND_LINE = "<string>"  # the file of `python -c`, with which scripts test for packages


class Ending(NamedTuple):
    """What the command itself saw of a job's end."""

    failure: str = ""
    main: int = 0  # the job's first process
    untraced: tuple[str, ...] = ()  # the commands of processes that loaded torch and were not traced
    left_running: frozenset[int] = frozenset()  # processes that outlived the job, and were killed
    was_killed: bool = False  # the first process did not end by itself


class JobOutcome(NamedTuple):
    failure: str
    notes: Sequence[str]
    message: str = ""  # that of the error
    stopped_by: tuple[str, ...] = ()  # the operators, stubs and absent packages that may have caused the failure
    lacking: Sequence[tuple[str, Place]] = ()  # packages that a library needed, each with the user's place


def outcome_of(said: JobFacts, ending: Ending, packages: Sequence[str]) -> JobOutcome:
    """Return how a job ended, from what its processes said and what the command saw."""
    scripts = _scripts_of_shells(said)
    counted = [process for process in said.by_process if _has_torch(said, process) or _runs_user_code(said, process)]
    halt = min(said.of(facts.Halted), key=lambda halted: halted.when, default=None)
    notes = []
    if halt and not halt.is_a_failure:
        notes.append(f"the program was stopped after {halt.after}, and what it would do later was not traced")
    missed = [fact.says for fact in said.of(facts.Missed)]
    missed += [f"`{command}` uses torch and could not be traced" for command in ending.untraced]
    if errors := _errors_before(halt, said, {*counted, ending.main}):
        return _outcome_of_errors(said, errors, ending.main, packages)._replace(notes=notes + missed)
    stopped = [fact.process for fact in said.of(facts.Released)]
    if halt:
        stopped += ending.left_running
    failure = "; ".join(dict.fromkeys([*missed, *_lost(said, counted, scripts, ending, stopped)]))
    if halt:
        return _outcome_of_a_halt(said, halt, failure, notes)
    if not missed and (outcome := _outcome_of_tests(said, ending)):
        return outcome
    failure = ending.failure or failure
    return JobOutcome(failure, [] if failure else list(_survived(said)))


class _ProcessError(NamedTuple):
    process: int
    error: facts.Raised

    @property
    def identity(self) -> tuple[int, str, str]:
        return self.process, self.error.type, self.error.message

    @property
    def was_caught(self) -> bool:
        return self.error.ended == "nothing"


def _errors_before(halt: facts.Halted | None, said: JobFacts, processes: set[int]) -> list[_ProcessError]:
    """Stopping a job makes its processes fail, so errors after that do not count."""
    errors = [_ProcessError(process, error) for process in processes for error in said.of(facts.Raised, process)]
    return [raised for raised in errors if not halt or raised.error.when < halt.when]


def _outcome_of_a_halt(said: JobFacts, halt: facts.Halted, failure: str, notes: list[str]) -> JobOutcome:
    if failure:
        return JobOutcome(failure, notes)
    if halt.is_a_failure:
        return JobOutcome(halt.after, [])
    if halt.stopped_by:
        return JobOutcome(halt.after, [], stopped_by=(halt.stopped_by,))
    return JobOutcome("", [*notes, *_survived(said)])


def _outcome_of_tests(said: JobFacts, ending: Ending) -> JobOutcome | None:
    """Return the outcome if pytest has failed only at things that the target lacks."""
    causes = [test.stopped_by for test in said.of(facts.FailedTest)]
    if not causes or not all(causes) or not ending.failure or ending.was_killed:
        return None
    return JobOutcome(f"{plural(len(causes), 'test')} failed", [], stopped_by=tuple(dict.fromkeys(causes)))


def _outcome_of_errors(said: JobFacts, errors: list[_ProcessError], main: int, packages: Sequence[str]) -> JobOutcome:
    """The first error causes the others: ranks lose their peer, and a launcher reports its child."""
    fatal = {raised.identity for raised in errors if not raised.was_caught}
    distinct = [raised for raised in errors if not (raised.was_caught and raised.identity in fatal)]
    process, error = min(distinct, key=lambda raised: raised.error.when)
    lacking = {}
    if error.user:
        lacking = {name: error.user for name in packages if _names_package(error.lacks_package, name)}
    guessed = (fact.source for fact in said.of(facts.MadeUp) if fact.source)
    stubs = tuple(dict.fromkeys([*error.stubs, *guessed]))
    stopped_by = filter(None, [*lacking, *stubs, error.stopped_by])
    return JobOutcome(
        failure=_in_words(error, process == main, () if lacking else stubs),
        notes=[],
        message=_message_of(error),
        stopped_by=tuple(dict.fromkeys(stopped_by)),
        lacking=list(lacking.items()),
    )


def _message_of(error: facts.Raised) -> str:
    message = "" if error.gap == error.message else error.message
    if error.absent_path:
        return f"{message}. The job wants {error.absent_path}, so put a little data there"
    return message


def _runs_user_code(said: JobFacts, process: int) -> bool:
    """Return whether a process is a step of the job, although it may not have come as far as torch."""
    failed_files = (error.user[0] for error in said.of(facts.Raised, process) if error.user)
    return bool(said.of(facts.RunsAStep, process)) or any(file != _COMMAND_LINE for file in failed_files)


def _has_torch(said: JobFacts, process: int) -> bool:
    return bool(said.of(facts.TorchLoaded, process)) or any(
        start.has_torch for start in said.of(facts.Started, process)
    )


def _scripts_of_shells(said: JobFacts) -> set[int]:
    """Return the processes that run a script of the user's, with no Python process there to see how they end."""
    known = said.by_process
    return {process for process in known if any(step.parent not in known for step in said.of(facts.RunsAStep, process))}


def _names_package(message: str, name: str) -> bool:
    return re.search(rf"(?<!\w){name.replace('_', '[-_]')}(?!\w)", message) is not None


def _place(place: Place) -> str:
    file, line = place
    if CELL_MARK in file:
        return f"{file.replace(CELL_MARK, ', cell ')}, line {line}"
    return f"{file}:{line}"


def _in_words(error: facts.Raised, is_main: bool, stubs: tuple[str, ...]) -> str:
    where = f" at {_place(error.user)}" if error.user else ""
    if error.is_gap:
        if error.rank is not None:
            where = f" in rank {error.rank}{where}"
        if error.ended == "nothing":
            where += ", and the program caught the error"
        cause = ": ".join(filter(None, (error.type, error.gap)))
        return f"opcheck's emulation failed{where}, so the program itself may be correct: {cause}"
    sentence = f"{_who_failed(error, is_main)} failed with {error.type}{where}"
    if stubs:
        sentence += f" (opcheck used a stub in place of {', '.join(stubs)}, which may be the cause)"
    return sentence


def _who_failed(error: facts.Raised, is_main: bool) -> str:
    part = {"thread": "a thread", "task": "a task whose result was never read"}.get(error.ended)
    if part and error.rank is not None:
        return f"{part} of rank {error.rank}"
    if part:
        return part
    if error.rank is not None:
        return f"rank {error.rank}"
    return "the program" if is_main else "a child process"


def _lost(said: JobFacts, counted: list[int], scripts: set[int], ending: Ending, stopped: list[int]) -> Iterator[str]:
    """Yield the processes that did not come to a good end, although the job did. Those in `stopped` do not count."""
    # A process tells its own code too, which counts only where no Python process has waited for it.
    codes = {}
    for reporter in said.by_process:
        for fact in said.of(facts.Exited, reporter):
            if reporter != fact.process or reporter in scripts:
                codes[fact.process] = fact.code
    for process in counted:
        starts = said.of(facts.Started, process)
        if not starts or process in stopped:
            continue
        name = f"the process `{starts[-1].command}`"
        if process in codes:
            yield f"{name} {exit_description(codes[process])}"
        elif process in ending.left_running:
            if said.of(facts.DeviceUsed, process) or process in scripts:
                yield f"{name} was still running when the job ended"
        elif not said.of(facts.Ended, process) and not said.of(facts.Missed, process):
            yield f"{name} was killed before its end"


def _survived(said: JobFacts) -> Iterator[str]:
    for call in said.of(facts.CallRaised):
        raised = f"{call.op} raised {call.error} at {_place(call.user)}"
        yield f"{raised} and the program went on, so what follows it may not be traced"
