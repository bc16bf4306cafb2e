"""Says whether a traced job ran to its end, and if it did not, whose fault that was."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from opcheck.core.children import exit_description
from opcheck.core.job import CELL_MARK

ProcessFacts = dict[int, dict[str, list[Any]]]  # for each process, what it said, by kind


class Ending(NamedTuple):
    """What the command itself saw of a job's end."""

    failure: str = ""
    main: int = 0  # the job's first process
    untraced: tuple[str, ...] = ()  # the commands of processes that loaded torch and were not traced
    left_running: frozenset[int] = frozenset()  # processes that outlived the job, and were killed
    was_killed: bool = False  # the first process did not end by itself


class JobOutcome(NamedTuple):
    failure: str
    notes: list[str]
    stopped_by: tuple[str, ...]  # the stubs and absent packages that may have caused the failure
    lacking: list[tuple[str, Any]]  # packages that a library needed, each with the user's place


def outcome_of(facts: ProcessFacts, ending: Ending, packages: Sequence[str]) -> JobOutcome:
    """Return how a job ended, from what its processes said and what the command saw."""

    def said(kind: str) -> list[Any]:
        return [fact for own in facts.values() for fact in own.get(kind, ())]

    steps = _steps_of_shells(facts)
    counted = {process: own for process, own in facts.items() if _has_torch(own) or process in steps}
    errors = [(process, error) for process, own in facts.items() for error in own.get("raised", ())]
    errors = [(process, error) for process, error in errors if process in counted or process == ending.main]
    # The first error causes the others: ranks lose their peer, and a launcher reports its child.
    errors.sort(key=lambda pair: pair[1]["when"])
    stops = sorted(said("stopped"), key=lambda stop: stop[1])[:1]
    notes = [f"the program was stopped after {after}, and what it would do later was not traced" for after, _ in stops]
    errors = [(process, error) for process, error in errors if not stops or error["when"] < stops[0][1]]
    missed = [*said("missed"), *(f"`{command}` uses torch and could not be traced" for command in ending.untraced)]
    missed += [f"a Python process could not be traced: {cause}" for cause in said("cannot trace")]
    if not errors:
        spared = [*said("released"), *(ending.left_running if stops else ())]
        failure = "" if stops else ending.failure
        failure = failure or "; ".join([*missed, *_lost(counted, steps, ending, said("child failed"), spared)])
        return JobOutcome(failure, notes + ([] if failure else list(_survived(said("call raised")))), (), [])
    process, error = errors[0]
    lacking = [name for name in packages if _names_package(error["lacks package"], name)] if error["user"] else []
    stubs = tuple(dict.fromkeys([*lacking, *said("stubbed"), *said("guessed")]))
    failure = _in_words(error, process == ending.main, stubs if not lacking else ())
    return JobOutcome(failure, notes + missed, stubs, [(name, error["user"]) for name in lacking])


def _has_torch(own: dict[str, list[Any]]) -> bool:
    return "torch" in own or any(start["with torch"] for start in own.get("started", ()))


def _steps_of_shells(facts: ProcessFacts) -> set[int]:
    """Return the processes that run a script of the user's, with no Python process there to see how they end."""
    return {process for process, own in facts.items() if any(parent not in facts for parent in own.get("step", ()))}


def _names_package(message: str | bool, name: str) -> bool:
    return re.search(rf"(?<!\w){name.replace('_', '[-_]')}(?!\w)", str(message)) is not None


def _place(place: Any) -> str:
    return f"{place[0].replace(CELL_MARK, ', cell ')}{', line ' if CELL_MARK in place[0] else ':'}{place[1]}"


def _in_words(error: dict[str, Any], is_main: bool, stubs: tuple[str, ...]) -> str:
    who = {"thread": "a thread", "task": "a task whose result was never read"}.get(error["in"])
    who = who or ("the program" if is_main else "a child process")
    at = f" at {_place(error['user'])}" if error["user"] else ""
    if error["by emulation"]:
        cause = ": ".join(filter(None, (error["type"], error["says"])))
        return f"opcheck's emulation failed{at}, so the program itself may be correct: {cause}"
    doubt = f"; opcheck used a stub in place of {', '.join(stubs)}, which may be the cause" if stubs else ""
    return f"{who} failed with {error['type']}{at}{doubt}"


def _lost(
    counted: ProcessFacts, steps: set[int], ending: Ending, failed: list[Any], spared: list[int]
) -> Iterator[str]:
    """Yield the processes that did not come to a good end, although the job did. Those in `spared` were stopped."""
    codes = dict(map(tuple, failed))
    for process, own in counted.items():
        name = f"the process `{own['started'][-1]['command']}`" if "started" in own else ""
        if not name or process in spared:
            continue
        if code := codes.get(process) or (own.get("exit code", [0])[-1] if process in steps else 0):
            yield f"{name} {exit_description(code)}"
        elif process in ending.left_running:
            if "device" in own or process in steps:
                yield f"{name} was still running when the job ended"
        elif "ended" not in own:
            yield f"{name} was killed before its end"


def _survived(raised: list[Any]) -> Iterator[str]:
    for op, error, *place in raised:
        yield f"{op} raised {error} at {_place(place)} and the program went on, so what follows it may not be traced"
