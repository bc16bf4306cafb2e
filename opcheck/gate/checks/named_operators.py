"""Does code that has not run name an operator that the target refuses, or sends to the host, in every usual dtype?"""

import functools
from collections.abc import Iterator

from opcheck.core.names import FLOAT8_PRODUCTS
from opcheck.core.status import BLOCKING, Status
from opcheck.core.trace import NamedOperator
from opcheck.gate.checks import Subject
from opcheck.gate.findings import Finding, Remark, finding_at
from opcheck.knowledge.answers import fix_for
from opcheck.knowledge.measured import measured_target
from opcheck.knowledge.resolver import Resolver
from opcheck.knowledge.rulings import Question, Ruling

# Of these groups, the first in which the CPU runs an operator holds its usual dtypes.
_USUAL_DTYPES = (("float32", "float16", "bfloat16", "int64", "bool"), ("complex64",))
_FLOAT8 = ("float8_e4m3fn",)


def check(subject: Subject) -> Iterator[Remark]:
    """Yield a finding for each such line. A folder's are its products in float8, which have only that dtype."""
    trace = subject.trace
    troubles_of = functools.cache(functools.partial(_troubles_of, subject.resolver))
    for named in trace.coverage.operators if trace.coverage else trace.operators:
        if troubles := troubles_of(named.op):
            yield _finding(subject, named, troubles)


def _troubles_of(resolver: Resolver, op: str) -> dict[Question, Ruling]:
    """Return the rulings on an operator's usual dtypes, if none of them runs on the device."""
    row = resolver.row_for(op)
    troubles = {}
    for dtype in _usual_dtypes(row):
        question = Question(row, dtype)
        troubles[question] = resolver.ruling(question)
        if troubles[question].status not in (*BLOCKING, Status.FALLBACK):
            return {}
    return troubles


def _usual_dtypes(row: str) -> tuple[str, ...]:
    if row in FLOAT8_PRODUCTS:
        return _FLOAT8
    cpu = measured_target("cpu")
    for group in _USUAL_DTYPES:
        if running := tuple(dtype for dtype in group if cpu and cpu.stored(row, dtype).status is Status.SUPPORTED):
            return running
    return ()


def _finding(subject: Subject, named: NamedOperator, troubles: dict[Question, Ruling]) -> Finding:
    """The mildest ruling is given, since the program's dtype is not known."""
    resolver = subject.resolver
    question, ruling = min(troubles.items(), key=lambda trouble: trouble[1].status.severity)
    return finding_at(
        named.user,
        resolver.target,
        op=question.op,
        dtype=question.dtype,
        offending=question.dtype,
        status=ruling.status,
        evidence=resolver.evidence(ruling),
        detail=ruling.detail,
        source=resolver.link(ruling),
        fix=fix_for(resolver, question, ruling),
        rule=ruling.rule_words,
        area=named.area,
        reached=not subject.trace.ran,
    )
