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
    head = [f"### opcheck gate\n\n**{wording.outcome(verdict)}** {wording.checked_calls(verdict)}"]
    head += map(_prose, wording.coverage(verdict))
    head += map(escape, wording.values(verdict))
    head += [f"**Error:** {_prose(error)}" for error in verdict.errors[:_MAX_ITEMS]]
    tail = list(_after_the_causes(verdict, view))
    characters_left = MAX_CHARACTERS - sum(map(len, (*head, *tail)))
    blocks = list[str]()
    for cause in verdict.causes:
        block = _cause(cause)
        characters_left -= len(block)
        if characters_left < 0:
            more = plural(len(verdict.causes) - len(blocks), "more cause")
            blocks.append(f"... and {more}; the JSON output has them all.")
            break
        blocks.append(block)
    return document([*head, *blocks, *tail])


def _prose(text: str) -> str:
    return "".join(
        code(part) if position % 2 else _spaced(part) for position, part in enumerate(wording.split_at_code(text))
    )


def _spaced(text: str) -> str:
    return (" " if text[:1] == " " else "") + escape(text)


def _cause(cause: Cause) -> str:
    facts = [cause_words.where(cause), cause_words.why(cause), cause.findings[0].gain]
    items = [f"- {_prose(fact)}" for fact in facts if fact]
    if cause.fix:
        items.append(f"- **Fix:** {_prose(cause.fix)}")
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
    if not items:
        return ""
    lines = [f"**{title}**\n", *items[:_MAX_ITEMS]]
    if len(items) > _MAX_ITEMS:
        lines.append(f"- ... and {len(items) - _MAX_ITEMS:,} more")
    return "\n".join(lines)


def _after_the_causes(verdict: Verdict, view: View) -> Iterator[str]:
    for level, noun in (("waived", "waived finding"), ("note", "unknown call")):
        findings = [finding for finding in wording.shown(verdict, view.shows_all) if finding.level == level]
        if findings:
            yield _findings(plural(len(findings), noun), findings)
    for heading, tests in wording.tests(verdict):
        yield _listed(escape(heading), [f"- {code(test)}" for test in tests]) or escape(heading)
    yield _checklist(verdict)
    yield from _installs(verdict)
    yield _notes(verdict, view)
    if rows := wording.totals(verdict):
        yield table(wording.TOTALS, ([escape(cell) for cell in row] for row in rows))


def _checklist(verdict: Verdict) -> str:
    items = [f"- Assumed: {escape(assumption)}" for assumption in verdict.assumptions]
    for step, targets in wording.checklist(verdict).items():
        text = _prose(wording.step_in_words(step, targets, verdict))
        if step.is_needed:
            items.append(f"- [ ] {text}")
        else:
            items.append(f"- Without transfer_to_npu: {text}")
    return _listed("Checklist", items)


def _installs(verdict: Verdict) -> Iterator[str]:
    for plan, targets in wording.installs(verdict).items():
        yield f"**Install** {escape(wording.versions(plan, targets, verdict))}{link('source', plan.source)}"
        commands = [*plan.commands, *(package.command for package in plan.packages if not package.is_optional)]
        yield "\n".join(["```sh", *dict.fromkeys(filter(None, commands)), "```"])
        items = []
        for package in plan.packages:
            items.append(f"- {escape(wording.package_in_words(package))}{link('source', package.url)}")
        for note in wording.install_notes(plan)[:_MAX_ITEMS]:
            items.append(f"- {escape(note)}")
        yield "\n".join(items)


def _notes(verdict: Verdict, view: View) -> str:
    items = []
    for target in verdict.targets:
        items.append(f"- {escape(target.name)} ({target.how_known}): {escape(words.environment(target))}")
    for note in (*wording.notes(verdict, view.shows_all), *wording.hints(verdict, view.shows_all)):
        items.append(f"- {escape(note[:_MAX_TEXT])}")
    return _listed("Notes", items)
