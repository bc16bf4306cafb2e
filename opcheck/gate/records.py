"""Puts the records of a traced program's processes together into one trace."""

import platform
from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec.structs import replace

from opcheck.core.trace import Call, Trace

MAX_CASES = 2  # for one call, however many processes made it


def assemble(records: Iterable[dict[str, Any]], program: str, failure: str = "") -> Trace:
    latest: dict[str, dict[str, Any]] = {}
    said: dict[str, list[str]] = {"device": [], "emulated": [], "note": [], "torch": [], "raised": []}
    for record in records:
        if "id" in record:
            latest[record["id"]] = record["call"]
        else:
            for kind, text in record.items():
                said[kind].append(text)
    device = next(iter(said["device"]), "")
    calls: dict[bytes, Call] = {}
    for fields in latest.values():
        if fields["on_device"] or not device:
            call = _call(fields)
            key = msgspec.json.encode(replace(call, count=1, origins={}, kernels=(), cases=()))
            calls[key] = _merged(calls[key], call) if key in calls else call
    notes = [] if device or not calls else ["the program never used a device, so all its calls count"]
    return Trace(
        program=program,
        environment={"torch": next(iter(said["torch"]), ""), "python": platform.python_version()},
        device=device,
        emulated=bool(said["emulated"]),
        failure=f"the program failed with {said['raised'][0]}" if failure and said["raised"] else failure,
        notes=tuple(dict.fromkeys([*notes, *said["note"]])),
        calls=tuple(call for _, call in sorted(calls.items(), key=lambda item: (item[1].user, item[0]))),
    )


def _call(fields: dict[str, Any]) -> Call:
    def line(place: Any) -> dict[str, Any] | None:
        return dict(zip(("file", "line", "through"), place, strict=False)) if place else None

    places = {"user": line(fields["user"]), "library": line(fields["library"])}
    fields = {**fields, **places, "origins": {dtype: line(at) for dtype, at in sorted(fields["origins"].items())}}
    try:
        return msgspec.convert(fields, Call)
    except msgspec.ValidationError:  # a case past the format's limits costs the replay, not the call
        return msgspec.convert({**fields, "cases": []}, Call)


def _merged(first: Call, second: Call) -> Call:
    cases = {msgspec.json.encode(case): case for case in (*first.cases, *second.cases)}
    origins = sorted([*first.origins.items(), *second.origins.items()], reverse=True)
    return replace(
        first,
        count=first.count + second.count,
        origins=dict(sorted(dict(origins).items())),
        kernels=tuple(sorted({*first.kernels, *second.kernels})),
        cases=tuple(cases[key] for key in sorted(cases)[:MAX_CASES]),
    )
