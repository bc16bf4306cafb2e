"""The heading of a cause: one plain sentence on what happens to the program."""

from collections.abc import Iterable, Sequence

from opcheck.core.circumstances import Given
from opcheck.core.status import Status
from opcheck.core.text import some_of
from opcheck.gate.findings import Finding

_OF_AN_OPERATOR = {
    Status.UNSUPPORTED: "the target refuses {}",
    Status.PARTIAL: "the target refuses some calls of {}",
    Status.FALLBACK: "the target runs {} on the host CPU, which is slow",
    Status.DOWNCAST: "the target computes {} in a narrower dtype",
    Status.WRONG: "the target gives a wrong result for {}",
    Status.CRASH: "the target crashes at {}",
    Status.TIMEOUT: "the target gives no answer in time for {}",
    Status.SLOW: "the target is slow at {}",
    Status.UNKNOWN: "it is not known whether the target runs {}",
}
_OF_AN_API = _OF_AN_OPERATOR | {
    Status.UNSUPPORTED: "the program would stop at {}",
    Status.PARTIAL: "{} would not work as the program expects",
}
_OF_A_PACKAGE = _OF_AN_OPERATOR | {
    Status.UNSUPPORTED: "{} needs CUDA, so it does not run on the target",
    Status.PARTIAL: "the program would lose {}, or a part of it",
}
_OF_A_CIRCUMSTANCE = {
    Given.CHOSE_THE_HOST: "the program would compute on the host CPU, and not on the card",
    Given.TESTED: "a test of {} would turn a part of the program off",
}
_SENTENCES = {"api": _OF_AN_API, "package": _OF_A_PACKAGE}


def heading_of(findings: Sequence[Finding]) -> str:
    """Return the heading for findings that have one cause. The first is the gravest."""
    first = findings[0]
    if first.reached or first.given is Given.KERNEL:
        return _what_happens(findings)
    return f"in code that did not run, {_what_happens(findings)}"


def _what_happens(findings: Sequence[Finding]) -> str:
    first = findings[0]
    if first.kind in ("memory", "coverage") or first.is_a_pin or first.is_a_pattern:
        return first.detail
    if first.given in _OF_A_CIRCUMSTANCE:
        return _OF_A_CIRCUMSTANCE[first.given].format(first.name)
    if not first.reached and first.dtype:
        return _OF_AN_OPERATOR[first.status].format(_some(finding.op for finding in findings))
    if first.kind == "limit":
        return f"a call of {_some(finding.op for finding in findings)} breaks a limit: {first.detail}"
    if first.kind == "values":
        return f"the values begin to differ at `{first.name}`"
    if first.kind == "speed":
        return f"{first.name} is slow: {first.detail}"
    if first.kind == "device":
        outcome = "would fail" if first.status is Status.UNSUPPORTED else "is not safe"
        return f"{first.name} {outcome}: {first.detail}"
    if first.op == "to.float64" and first.status is Status.DOWNCAST:
        return f"a cast from {_some(finding.dtype for finding in findings)} to float64 gives float32 on the target"
    sentence = _SENTENCES.get(first.kind, _OF_AN_OPERATOR)[first.status]
    return sentence.format(_some(finding.name for finding in findings))


def _some(names: Iterable[str]) -> str:
    return some_of(dict.fromkeys(names), 2)
