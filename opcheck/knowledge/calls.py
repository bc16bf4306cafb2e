"""What a target says of one traced call, which has kernels and arguments that a cell lacks."""

from collections.abc import Iterable
from typing import NamedTuple

from opcheck.core.dtypes import COMMON
from opcheck.core.kernels import STORAGE_KERNEL, unobserved
from opcheck.core.status import BLOCKING, RAN, Status
from opcheck.core.trace import Call
from opcheck.knowledge.measured import measured_target
from opcheck.knowledge.resolver import Resolver
from opcheck.knowledge.routes import Step
from opcheck.knowledge.rules import composites, gradients, outside_aten
from opcheck.knowledge.rulings import NO_EVIDENCE, Question, Ruling, severity_of, worst


class CallAnswer(NamedTuple):
    """One thing that a target says of a call."""

    ruling: Ruling
    question: Question  # its dtype is the one at fault
    of_dtype: bool = True  # another dtype might work


def question_for(resolver: Resolver, call: Call) -> Question:
    """Return the cell that a traced call asks about."""
    return Question(resolver.row_for(call.op), call.dtype, "backward" if call.gradient else "forward")


def casts_give_float32(resolver: Resolver) -> bool:
    """Return whether a cast to float64 on the target gives float32."""
    return any(resolver.ruling(Question("to.float64", dtype)).status is Status.DOWNCAST for dtype in COMMON)


def as_run_on(resolver: Resolver, calls: Iterable[Call]) -> list[Call]:
    """Return the calls as the target makes them. Where a cast to float64 gives float32, what follows is in float32."""
    if not casts_give_float32(resolver):
        return list(calls)
    narrowed = []
    for call in calls:
        is_gradient_of_the_cast = call.op == "to.float64" and call.gradient
        if not is_gradient_of_the_cast:
            narrowed.append(call.narrowed() if call.widened else call)
    return narrowed


def answers_for(resolver: Resolver, call: Call) -> list[CallAnswer]:
    """Return the gravest answer. Where that is an unknown, a warning that also holds follows it."""
    question = question_for(resolver, call)
    row = question.op
    if special := outside_aten.ruling_on(resolver, call, question):
        return [CallAnswer(special, question, of_dtype=False)]
    steps = [Step(unobserved(name), dtype) for name, dtype in call.kernels if not STORAGE_KERNEL.fullmatch(name)]
    answers = _answers_by_dtype(resolver, call, question, steps)
    if row not in resolver.routes.overridden and resolver.evidence(answers[0].ruling) != "measured":
        fallbacks = (composites.on_the_host(resolver, *step[:2]) for step in steps)
        answers += [CallAnswer(fallback, question, of_dtype=False) for fallback in fallbacks if fallback]
    gravest = max(answers, key=lambda answer: severity_of(answer.ruling))
    warnings = [answer for answer in answers if answer.ruling.status in RAN - {Status.SUPPORTED}]
    if gravest.ruling.status is Status.UNKNOWN:
        return [gravest, *warnings[:1]]
    return [gravest]


def _answers_by_dtype(resolver: Resolver, call: Call, question: Question, steps: list[Step]) -> list[CallAnswer]:
    """Return an answer for each dtype that a call computes in, and for each that it holds and the target lacks."""
    computed = call.also
    only_held = call.holds
    if question.op.startswith("npu::"):  # its list of dtypes is for its first input, and its limits for the others
        computed = ()
        only_held = (*call.also, *call.holds)
    answers = [_in_dtype(resolver, call, question._replace(dtype=dtype), steps) for dtype in (call.dtype, *computed)]
    if computed and any(answer.ruling.status in BLOCKING for answer in answers):
        ignored = _not_computed_in(question.op, call.dtype, computed)
        answers = [answer for answer in answers if answer.question.dtype not in ignored]
    for dtype in only_held:
        held = _holds(resolver, dtype)
        if held.status in BLOCKING or held.status is Status.DOWNCAST:
            answers.append(CallAnswer(held, question._replace(dtype=dtype)))
    return answers


def _not_computed_in(row: str, main: str, others: tuple[str, ...]) -> set[str]:
    """Return the dtypes of a mixed call whose cells say nothing of it: the CPU refuses them alone, and ran the call.

    Torch promotes one of them to a wider dtype of the call, or it is that of weights beside integers.
    """
    cpu = measured_target("cpu")
    refused = {dtype for dtype in COMMON if cpu and cpu.stored(row, dtype).status is Status.UNSUPPORTED}
    running = [dtype for dtype in (main, *others) if dtype in COMMON and dtype not in refused]
    if main in running and "float32" in refused and "complex64" in refused:
        return refused
    return {dtype for dtype in refused if any(COMMON.index(wider) > COMMON.index(dtype) for wider in running)}


def _in_dtype(resolver: Resolver, call: Call, asked: Question, steps: list[Step]) -> CallAnswer:
    ruling = resolver.ruling(asked)
    is_measured = ruling != NO_EVIDENCE and resolver.evidence(ruling) == "measured"
    if call.view and ruling.status is not Status.SUPPORTED and not is_measured:
        ruling = _holds(resolver, asked.dtype)
    if ruling.otherwise and steps and all(step.kernel not in ruling.when for step in steps):
        ruling = ruling.otherwise  # this call takes a path that has its kernels
    is_traced_whole = resolver.infers and asked.dtype == call.dtype and asked.op not in resolver.routes.overridden
    if ruling.by_kernels and steps and is_traced_whole and not call.view:
        ruling = _by_kernels(resolver, asked, steps, ruling)
    ruling = resolver.with_speed(asked, ruling)
    return CallAnswer(ruling, asked, ruling.status not in (Status.FALLBACK, Status.SLOW))


def _by_kernels(resolver: Resolver, asked: Question, steps: list[Step], of_cell: Ruling) -> Ruling:
    """Return the ruling on the kernels that a call really ran, or the cell's own if they say no more."""
    if asked.phase == "backward":
        forward = gradients.forward_ruling(resolver, asked)
        forward = forward.otherwise or forward
        parts = composites.made_of(list(gradients.kernel_rulings(resolver, asked.op, steps).values()))
        # An operator that no source knows is judged by its kernels in both passes.
        if parts and forward == NO_EVIDENCE:
            return parts
        return worst([forward, parts or forward]) or forward
    # A composite with no cases of its own is in the trace together with what it ran, which is what counts.
    inner = [step for step in steps if resolver.routes.row_of(step.kernel) != asked.op or _is_native(resolver, step)]
    if inner and not resolver.routes.route(*asked):
        steps = inner
    rulings = [composites.kernel_ruling(resolver, step, asked.op) for step in steps]
    whole = composites.made_of(rulings) or of_cell
    if whole.status is Status.UNKNOWN and not whole.doubted:
        return of_cell
    return whole


def _is_native(resolver: Resolver, step: Step) -> bool:
    return step.kernel in resolver.routes.registered or step.kernel in resolver.routes.missing


def _holds(resolver: Resolver, dtype: str) -> Ruling:
    """Return whether the device can hold the dtype at all, which is all that a view needs."""
    rulings = (resolver.ruling(Question(op, dtype)) for op in ("view", "empty", "zeros"))
    return next((ruling for ruling in rulings if ruling != NO_EVIDENCE), NO_EVIDENCE)
