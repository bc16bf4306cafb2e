"""Puts the records of a job's processes together into one trace."""

import platform
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from opcheck.core.cases import Case
from opcheck.core.job import CELL_MARK, Job
from opcheck.core.trace import Call, Line, Peak, Trace, Use
from opcheck.gate.failures import Ending, ProcessFacts, outcome_of

MAX_CASES = 2  # for one call, however many processes made it
MAX_FORMS = 128
Record = dict[str, Any]


def assemble(records: Mapping[int, Iterable[Record]], job: Job, program: str, ending: Ending) -> Trace:
    """Return the trace of a job, from the records of each of its processes by their ids."""
    latest: dict[str, Record] = {}
    facts: ProcessFacts = {}
    for process, own in records.items():
        facts[process] = {}
        for record in own:
            if "id" in record:
                latest[record["id"]] = record["call"]
            else:
                for kind, fact in record.items():
                    facts[process].setdefault(kind, []).append(fact)

    def said(kind: str) -> list[Any]:
        return [fact for own in facts.values() for fact in own.get(kind, ())]

    device = next(iter(said("device")), "")
    calls = _calls(fields for fields in latest.values() if fields["on_device"] or not device)
    outcome = outcome_of(facts, ending, job.packages)
    notes = [] if device or not calls else ["the program never used a device, so all its calls count"]
    peak = max(said("peak"), key=lambda one: one["bytes"], default=None)
    portings = [own["porting"][-1] for own in facts.values() if "porting" in own]
    uses = [*map(_use, said("use")), *(Use(kind="package", name=n, user=line_at(at)) for n, at in outcome.lacking)]
    return Trace(
        program=program,
        environment={"torch": next(iter(said("torch")), ""), "python": platform.python_version()},
        device=device,
        emulated=bool(said("emulated")),
        profile=device if device in said("profile") else next(reversed(said("profile")), job.profile),
        porting=max(portings, default=job.porting),  # "transferred" wins
        no_weights=job.no_weights,
        failure=outcome.failure,
        stopped_by=outcome.stopped_by,
        notes=tuple(dict.fromkeys([*notes, *outcome.notes, *said("note")])),
        peak=Peak(bytes=peak["bytes"], user=line_at(peak["user"]), held_by=peak["held_by"]) if peak else None,
        uses=in_order(uses),
        calls=calls,
    )


def in_order(uses: Iterable[Use]) -> tuple[Use, ...]:
    """Return each use once, by its place."""
    return tuple(sorted(set(uses), key=lambda use: (use.user, msgspec.json.encode(use))))


def line_at(place: Any) -> Line:
    """Return the line for a place as the tracer gives it. There, a notebook's cell is part of the file's name."""
    file, _, cell = place[0].partition(CELL_MARK)
    return replace(Line(*place), file=file, cell=int(cell)) if cell.isdecimal() else Line(*place)


def _use(fields: list[Any]) -> Use:
    kind, name, argument, guarded, helped, user, library = fields
    places: dict[str, Any] = {"user": line_at(user), "library": line_at(library) if library else None}
    return Use(kind=kind, name=name, argument=argument, guarded=guarded, helped=helped, **places)


def _calls(records: Iterable[Record]) -> tuple[Call, ...]:
    calls: dict[bytes, Call] = {}
    for call in map(_call, records):
        alike = replace(call, count=1, origins={}, kernels=(), cases=(), forms=(), sampled=False, test="")
        key = msgspec.json.encode(alike)
        calls[key] = _merged(calls[key], call) if key in calls else call
    return tuple(call for _, call in sorted(calls.items(), key=lambda item: (item[1].user, item[0])))


def _call(fields: Record) -> Call:
    places = {"user": line_at(fields["user"]), "library": line_at(fields["library"]) if fields["library"] else None}
    fields = {**fields, **places, "origins": {dtype: line_at(at) for dtype, at in sorted(fields["origins"].items())}}
    try:
        return msgspec.convert(fields, Call)
    except msgspec.ValidationError:  # a case past the format's limits costs the replay, not the call
        return msgspec.convert({**fields, "cases": [], "forms": [], "sampled": True}, Call)


def _merged(first: Call, second: Call) -> Call:
    cases = _distinct([*first.cases, *second.cases])
    forms = _distinct([*cases[MAX_CASES:], *first.forms, *second.forms])
    origins = sorted([*first.origins.items(), *second.origins.items()], reverse=True)
    return replace(
        first,
        count=first.count + second.count,
        origins=dict(sorted(dict(origins).items())),
        kernels=tuple(sorted({*first.kernels, *second.kernels})),
        cases=cases[:MAX_CASES],
        forms=forms[:MAX_FORMS],
        sampled=first.sampled or second.sampled or len(forms) > MAX_FORMS,
        test=min(filter(None, (first.test, second.test)), default=""),
    )


def _distinct(cases: list[Case]) -> tuple[Case, ...]:
    by_text = {msgspec.json.encode(case): case for case in cases}
    return tuple(by_text[text] for text in sorted(by_text))
