"""What `fix` prints: the diff, and the words on what was changed, what was proved and what is left."""

import json
from collections.abc import Iterator

from opcheck.core.text import plural, printable, some_of, spelled_out
from opcheck.fix.patch import Hunk
from opcheck.fix.port import Port
from opcheck.fix.rewrites import Safety, all_rewrites
from opcheck.gate.verdict import Verdict
from opcheck.render import cause_words
from opcheck.render.verdict_words import comparison_in_words

FORMAT = 1
_NOT_PROVED = "not proved: a folder is not run, so neither the gate nor the numbers were checked"
_MOST_ITEMS = 8  # of one list


def diff(port: Port) -> bytes:
    """Return the patch. A first line marks one that is not proved, and `git apply` passes over it."""
    text = port.patch.diff()
    return text if not text or not (doubt := _doubt(port)) else f"# opcheck: {printable(doubt)}\n".encode() + text


def for_a_terminal(patch: bytes) -> str:
    """Return a diff as text that no terminal acts on."""
    lines = patch.decode(errors="backslashreplace").split("\n")
    return "\n".join("\t".join(map(spelled_out, line.removesuffix("\r").split("\t"))) for line in lines)


def as_json(port: Port, was_written: bool) -> str:
    """Return all that is known of a patch, as JSON."""

    def place(change: Hunk) -> dict[str, object]:
        return {"rewrite": change.rewrite, "file": change.file, "line": change.line}

    def described(change: Hunk) -> dict[str, object]:
        rewrite = all_rewrites()[change.rewrite]
        return place(change) | {"says": rewrite.says, "safe": rewrite.safety is Safety.SAFE, "reason": rewrite.reason}

    content = {
        "format": FORMAT,
        "files": sorted(port.patch.changed),
        "written": was_written,
        "proved": not _doubt(port),
        "proof": list(_proof(port)),
        "changes": list(map(described, port.patch.made)),
        "dropped": [place(change) | {"says": fault} for change, fault in port.dropped],
        "withheld": port.withheld,
        "left": list(_left(port)),
        "refused": sorted(port.refusals.addresses) if port.refusals else [],
        "diff": diff(port).decode(errors="backslashreplace"),
    }
    return json.dumps(content, indent=1) + "\n"


def summary(port: Port, was_written: bool) -> Iterator[str]:
    """Yield the lines that go with the diff."""
    for name, rewrite in all_rewrites().items():
        if count := sum(change.rewrite == name for change in port.patch.made):
            kind, reason = ("safe", "") if rewrite.safety is Safety.SAFE else ("unsafe", f"; {rewrite.reason}")
            yield f"{kind}: {rewrite.says} ({plural(count, 'place')}){reason}"
    for fault in dict.fromkeys(fault for _, fault in port.dropped):
        places = dict.fromkeys(
            f"{change.file}:{change.line}" for change, dropped_for in port.dropped if dropped_for == fault
        )
        yield f"dropped: the change at {some_of(places, 3)}, since {fault}"
    yield from _proof(port)
    left = list(_left(port))
    yield from (f"left by hand: {item}" for item in left[:_MOST_ITEMS])
    if len(left) > _MOST_ITEMS:
        yield f"and {len(left) - _MOST_ITEMS:,} more; `opcheck gate` lists them"
    if port.refusals:
        yield from (f"note: {line}" for line in port.refusals.in_words())
    if port.withheld:
        yield f"note: --unsafe adds {plural(port.withheld, 'change')} that can change numbers"
    size = f"{plural(len(port.patch.made), 'change')} in {plural(len(port.patch.changed), 'file')}"
    if not port.patch.changed:
        yield "Nothing to change."
    else:
        yield f"Wrote {size}." if was_written else f"{size}. Nothing was written; --write does that."


def _doubt(port: Port) -> str:
    """Return why a patch is not proved, or nothing if it is."""
    if not port.verdict:
        return _NOT_PROVED
    reasons = (
        comparison.reason
        for comparison in port.verdict.comparisons.values()
        if comparison.reason and port.patch.changed
    )
    return next((f"not proved: the numbers were not compared, since {reason}" for reason in reasons), "")


def _proof(port: Port) -> Iterator[str]:
    if not port.patch.changed:
        return
    if not (verdict := port.verdict):
        yield _NOT_PROVED
        return
    for target, totals in zip(verdict.targets, verdict.totals, strict=True):
        comparison = verdict.comparisons[target.name]
        word = "not proved" if comparison.status != "same" else "proved"
        gate = f"{totals.blocking:,} blocking, {plural(totals.warnings, 'warning')}, {totals.unknown:,} unknown"
        numbers = comparison_in_words(comparison, "the original on CUDA", with_limit=False)
        where = f"in a rehearsal for {target.name} (its table is {target.how_known})"
        yield f"{word} {where}: no blocking finding is new ({gate}); values: {numbers}"
    yield "note: that holds for the lines that this run reached, on emulated cards, without a kernel's own rounding"


def _left(port: Port) -> Iterator[str]:
    """Lines are those of the patched files."""
    if port.needs_transfer:
        yield f"it still needs transfer_to_npu, since {port.needs_transfer}"
    if verdict := port.verdict:
        yield from _left_in(verdict)
    yield from (f"{file} was not changed, since {why}" for file, why in port.patch.unread.items())


def _left_in(verdict: Verdict) -> Iterator[str]:
    yield from verdict.errors
    for cause in verdict.causes:
        if cause.level in ("error", "warning"):
            yield " ".join(filter(None, (f"{cause.level}: {cause.says}, {cause_words.where(cause)}.", cause.fix)))
    for step in verdict.checklist:
        if step.places:
            yield f"on {step.target}, at {some_of(map(str, step.places), 3)}: {step.says}"
