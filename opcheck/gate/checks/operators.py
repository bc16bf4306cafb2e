"""Does the target run each operator that the program calls, in that dtype?"""

from collections.abc import Iterator

from opcheck.core.status import Status
from opcheck.core.trace import Call
from opcheck.gate.checks import Subject
from opcheck.gate.findings import Answered, Finding, Remark, finding_at
from opcheck.knowledge.answers import fix_for, works_in
from opcheck.knowledge.calls import CallAnswer, answers_for
from opcheck.knowledge.claims import Kind
from opcheck.knowledge.resolver import Resolver
from opcheck.knowledge.rulings import Ruling


def check(subject: Subject) -> Iterator[Remark]:
    """Yield whether each call has an answer, and a finding for each that is not simply supported."""
    resolver = subject.resolver
    for call in subject.calls:
        answers = answers_for(resolver, call)
        yield Answered(call.op, call.dtype, answers[0].ruling.status is not Status.UNKNOWN, not call.view)
        for answer in answers:
            answer = _with_slow_kernel(resolver, answer)
            if answer.ruling.status is not Status.SUPPORTED and not _needs_no_finding(resolver, call, answer):
                yield _finding(resolver, call, answer)


def _with_slow_kernel(resolver: Resolver, answer: CallAnswer) -> CallAnswer:
    """Return the answer, turned into a warning if the call runs on the chip's slow cores."""
    slow = resolver.index.find(Kind.SLOW_KERNEL, *answer.question)
    if not slow or not (answer.ruling.status is Status.SUPPORTED or answer.ruling.status is Status.UNKNOWN):
        return answer
    return CallAnswer(Ruling(Status.PARTIAL, "its kernel is slow", slow[0].words, (*slow,)), answer.question, False)


def _needs_no_finding(resolver: Resolver, call: Call, answer: CallAnswer) -> bool:
    ruling = answer.ruling
    if ruling.status is Status.DOWNCAST:
        # torch's own code widened a number, as GradScaler does. Only `Module.double()` does that for the user.
        inside = call.library.file if call.library else ""
        return call.op == "to.float64" and inside.startswith("torch/") and not inside.endswith("/module.py")
    # A cell that is partial only because of a limit is judged by that limit.
    limits = resolver.limits(answer.question) if ruling.status is Status.PARTIAL and call.cases else ()
    return any(limit.when and limit.words == ruling.detail for limit in limits) and not call.sampled


def _finding(resolver: Resolver, call: Call, answer: CallAnswer) -> Finding:
    ruling, question = answer.ruling, answer.question
    working = [dtype for dtype in works_in(resolver, question) if dtype != call.dtype] if answer.of_dtype else []
    has_fix = answer.of_dtype or ruling.status is Status.FALLBACK or any(claim.fix for claim in ruling.used)
    return finding_at(
        call.user,
        resolver.target,
        op=call.op,
        dtype=call.dtype,
        status=ruling.status,
        evidence=resolver.evidence(ruling),
        phase=call.phase,
        count=call.count,
        offending=question.dtype,
        detail=ruling.detail,
        source=resolver.link(ruling),
        works_in=tuple(working),
        library=call.library,
        arose=call.origins.get(question.dtype) if answer.of_dtype else None,
        fix=fix_for(resolver, question, ruling) if has_fix else "",
        rule=ruling.rule,
        doubted=ruling.doubted,
        test=call.test,
    )
