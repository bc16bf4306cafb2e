"""The gate's verdict in Markdown, for a step summary or a pull request."""

from collections.abc import Iterator, Sequence

from opcheck.core.text import plural
from opcheck.gate.causes import Cause
from opcheck.gate.findings import Finding
from opcheck.gate.verdict import Verdict
from opcheck.render import cause_words, words
from opcheck.render import verdict_words as wording
from opcheck.render.formats import View
from opcheck.render.markup import code, document, escape, folded, link, table

MAX_CHARACTERS = 60_000  # GitHub takes 65,536 in a comment
_MAX_ITEMS = 30  # of any list
_MAX_TEXT = 400  # characters of one item


def render(verdict: Verdict, view: View) -> str:
    """Return the verdict as Markdown that fits in a comment on GitHub."""
    head = [f"### opcheck gate\n\n**{wording.outcome(verdict)}** {wording.coverage(verdict)}"]
    head += map(escape, wording.values(verdict))
    head += [f"**Error:** {_prose(error)}" for error in verdict.errors[:_MAX_ITEMS]]
    tail = list(_the_rest(verdict, view))
    room, blocks = MAX_CHARACTERS - sum(map(len, (*head, *tail))), list[str]()
    for cause in verdict.causes:
        block = _cause(cause)
        if (room := room - len(block)) < 0:
            more = plural(len(verdict.causes) - len(blocks), "more cause")
            blocks.append(f"... and {more}; the JSON output has them all.")
            break
        blocks.append(block)
    return document([*head, *blocks, *tail])


def _prose(text: str) -> str:
    return "".join(code(part) if at % 2 else _spaced(part) for at, part in enumerate(wording.split_at_code(text)))


def _spaced(text: str) -> str:
    return (" " if text[:1] == " " else "") + escape(text)


def _cause(cause: Cause) -> str:
    facts = [cause_words.where(cause), cause_words.why(cause), cause.findings[0].gain]
    items = [f"- {_prose(fact)}" for fact in facts if fact] + ([f"- **Fix:** {_prose(cause.fix)}"] if cause.fix else [])
    findings = _findings(escape(cause_words.counted(cause)), cause.findings, cause.fix)
    return document([f"**{cause.level}:** {_prose(cause.says)}", "\n".join(items), findings]).rstrip()


def _findings(summary: str, findings: Sequence[Finding], fix: str = "") -> str:
    rows = cause_words.shared(findings)
    shown = table(["line", "call", "on", "why"], (_row(*row, fix) for row in rows[:_MAX_ITEMS]))
    more = f"\n\n... and {plural(len(rows) - _MAX_ITEMS, 'more line')}." if len(rows) > _MAX_ITEMS else ""
    return folded(summary.replace("\\", ""), shown + more)


def _row(finding: Finding, targets: list[str], fix: str) -> list[str]:
    reasons = [line for line in (*cause_words.advice(finding), finding.waived) if line and line != f"fix: {fix}"]
    return [
        code(finding.place) + (f" through {code(finding.library)}" if finding.library else ""),
        escape(", ".join(filter(None, (f"{finding.name}: {finding.status}", cause_words.how_often(finding))))),
        escape(", ".join(targets)),
        _prose("; ".join(reasons)[:_MAX_TEXT]) + link("source", finding.source),
    ]


def _listed(title: str, items: Sequence[str]) -> str:
    more = [f"- ... and {len(items) - _MAX_ITEMS:,} more"] if len(items) > _MAX_ITEMS else []
    return "\n".join([f"**{title}**\n", *items[:_MAX_ITEMS], *more]) if items else ""


def _the_rest(verdict: Verdict, view: View) -> Iterator[str]:
    for level, noun in (("waived", "waived finding"), ("note", "unknown call")):
        findings = [finding for finding in wording.shown(verdict, view.shows_all) if finding.level == level]
        yield _findings(plural(len(findings), noun), findings) if findings else ""
    for heading, tests in wording.tests(verdict):
        yield _listed(escape(heading), [f"- {code(test)}" for test in tests]) or escape(heading)
    steps = (
        (step, _prose(wording.step_in_words(step, on, verdict))) for step, on in wording.checklist(verdict).items()
    )
    items = [f"- [ ] {text}" if step.is_needed else f"- Without transfer_to_npu: {text}" for step, text in steps]
    yield _listed("Checklist", [*(f"- Assumed: {escape(one)}" for one in verdict.assumptions), *items])
    for plan, targets in wording.installs(verdict).items():
        commands = dict.fromkeys(
            filter(None, (*plan.commands, *(p.command for p in plan.packages if not p.is_optional)))
        )
        items = [f"- {escape(wording.package_in_words(one))}{link('source', one.url)}" for one in plan.packages]
        yield f"**Install** {escape(wording.versions(plan, targets, verdict))}{link('source', plan.source)}"
        yield "\n".join(["```sh", *commands, "```"])
        yield "\n".join([*items, *(f"- {escape(note)}" for note in wording.install_notes(plan)[:_MAX_ITEMS])])
    notes = [*wording.notes(verdict, view.shows_all), *wording.hints(verdict, view.shows_all)]
    facts = [f"- {escape(t.name)} ({t.how_known}): {escape(words.environment(t))}" for t in verdict.targets]
    yield _listed("Notes", [*facts, *(f"- {escape(note[:_MAX_TEXT])}" for note in notes)])
    if rows := wording.totals(verdict):
        yield table(wording.TOTALS, ([escape(cell) for cell in row] for row in rows))
