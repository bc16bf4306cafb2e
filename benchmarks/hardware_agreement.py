"""The documented answers against the vendor's run on an Atlas A3. It needs no torch and no hardware.

The run is one of the sources, so the first rows show only that it is read rightly. The hidden rows are the honest
ones: each fifth of the operators is answered with all that the run says of them taken away.
"""

import sys
import zlib
from collections import Counter

from msgspec.structs import replace

from opcheck.core.dtypes import COMMON
from opcheck.core.names import bundled_catalogue
from opcheck.knowledge.claims import Kind, is_of_kind
from opcheck.knowledge.index import RUN_KINDS, ClaimIndex, family_of
from opcheck.knowledge.resolver import Resolver
from opcheck.knowledge.rules.hardware import telling_result
from opcheck.knowledge.rulings import Question
from opcheck.knowledge.sources import bundled_sources
from opcheck.knowledge.targets import documented_releases, documented_target

FOLDS = 5
RELEASE = documented_releases("atlas-a3")[0]


def resolver(chip, sources):
    return Resolver(documented_target(chip, RELEASE, sources), ClaimIndex(sources, chip, RELEASE))


def outcomes():
    """Return whether each cell ran. A failure counts only if the operator does not also fail in float32."""
    index = ClaimIndex(bundled_sources(), "atlas-a3", RELEASE)
    found = {}
    for question in (Question(op, dtype) for op in bundled_catalogue().entries for dtype in COMMON):
        result, control = telling_result(index, question), index.run_result(question.op, "float32")
        if result and not result.api and (result.kind is Kind.RAN or not control or control.kind is Kind.RAN):
            found[question] = result.kind is Kind.RAN
    return found


def fold_of(op):
    """An operator's variants, in-place form and `_foreach_` form are hidden together."""
    return zlib.crc32(family_of(op.removeprefix("_foreach_")).encode()) % FOLDS


def without_fold(fold):
    def is_kept(claim):
        return not is_of_kind(claim, *RUN_KINDS) or fold_of(claim.subject) != fold

    return [replace(source, claims=tuple(filter(is_kept, source.claims))) for source in bundled_sources()]


def rates(rulings, ran):
    """Return the false alarms, the false passes and the unknowns, each as a count and its total."""
    counts = Counter((ruling.status.value, ran[question]) for question, ruling in rulings.items())
    return {
        "false alarms": (counts["unsupported", True], counts["unsupported", True] + counts["unsupported", False]),
        "false passes": (counts["supported", False], counts["supported", True] + counts["supported", False]),
        "unknown": (counts["unknown", True] + counts["unknown", False], counts.total()),
    }


def as_bundled(chip, ran):
    whole = resolver(chip, bundled_sources())
    return {question: whole.ruling(question) for question in ran}


def with_operators_hidden(chip, ran):
    resolvers = [resolver(chip, without_fold(fold)) for fold in range(FOLDS)]
    return {question: resolvers[fold_of(question.op)].ruling(question) for question in ran}


def row(name, rulings, ran):
    cells = (f"{count / total:.1%} ({count:,} of {total:,})" for count, total in rates(rulings, ran).values())
    return f"| {name} | {' | '.join(cells)} |"


def table():
    ran = outcomes()
    return [
        "| Answers | False alarms | False passes | Unknown |",
        "| --- | --- | --- | --- |",
        *(row(f"`{chip}`, as bundled", as_bundled(chip, ran), ran) for chip in ("atlas-a3", "atlas-a2")),
        row("`atlas-a3`, for operators hidden from it", with_operators_hidden("atlas-a3", ran), ran),
    ]


if __name__ == "__main__":
    print("\n".join(table()))
    if "--verbose" in sys.argv:
        results = outcomes()
        for cell, hidden in with_operators_hidden("atlas-a3", results).items():
            if hidden.status.value == ("unsupported" if results[cell] else "supported"):
                print(f"wrongly {hidden.status}: {cell.op} in {cell.dtype}, because {hidden.rule_words}")
