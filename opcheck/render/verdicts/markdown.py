"""The gate's verdict in Markdown, for a step summary or a pull request."""

from opcheck.core.text import plural
from opcheck.gate.findings import Finding
from opcheck.gate.verdict import Verdict
from opcheck.render import verdict_words as wording
from opcheck.render import words
from opcheck.render.formats import View
from opcheck.render.markup import code, document, escape, folded, link, table

MAX_CHARACTERS = 60_000  # GitHub takes 65,536 in a comment


def render(verdict: Verdict, view: View) -> str:
    """Return the verdict as Markdown that fits in a comment on GitHub."""
    head = [f"### opcheck gate\n\n**{wording.last_line(verdict)}**"]
    head += [f"**Error:** {escape(error)}" for error in verdict.errors]
    facts = [f"**{escape(t.name)}** ({t.how_known}): {escape(words.environment(t))}" for t in verdict.targets]
    remarks = [*verdict.assumptions, *wording.notes(verdict, view.shows_all)[:50]]
    head.append("\n".join(f"- {line}" for line in (*facts, *map(escape, remarks))))
    if rows := wording.totals(verdict):
        head.append(table(wording.TOTALS, ([escape(cell) for cell in row] for row in rows)))
    steps = list(wording.checklist(verdict).items())[:50]
    items = ((step, escape(wording.step_in_words(step, targets, verdict))) for step, targets in steps)
    head.append(
        "\n".join(f"- [ ] {text}" if step.is_needed else f"- Without transfer_to_npu: {text}" for step, text in items)
    )
    room = MAX_CHARACTERS - sum(map(len, head))
    causes = wording.causes(wording.shown(verdict, view.shows_all))
    blocks: list[str] = []
    for cause in causes:
        block = _cause(cause)
        if (room := room - len(block)) < 0:
            blocks.append(f"... and {plural(len(causes) - len(blocks), 'more cause')}; the JSON output has them all.")
            break
        blocks.append(block)
    return document([*head, *blocks])


def _cause(cause: wording.Cause) -> str:
    first = cause.findings[0]
    level = first.level
    rows = table(["line", "call", "calls", "why"], map(_row, cause.findings[:30]))
    more = f"... and {len(cause.findings) - 30:,} more lines." if len(cause.findings) > 30 else ""
    remark = wording.where_it_comes_from(first) if first.waived is None else f"Reason: {first.waived}"
    body = document([escape(remark), rows, more]).rstrip()
    title = f"**{level}:** {escape(cause.title)}"
    return f"{title}\n\n{body if level in ('error', 'warning') else folded('Lines', body)}"


def _row(finding: Finding) -> list[str]:
    return [
        code(wording.place(finding)) + (f" through {code(finding.library)}" if finding.library else ""),
        escape(wording.call_name(finding) + f", {finding.phase}" * bool(finding.dtype))
        + (f" in {code(finding.test)}" if finding.test else ""),
        f"{finding.count:,}",
        escape("; ".join(wording.advice(finding))) + link("source", finding.source),
    ]
