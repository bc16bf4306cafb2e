"""A diff for the terminal, in Markdown and in JSON."""

from collections.abc import Iterator

import msgspec
from rich.console import Group
from rich.text import Text

from opcheck.core.files import to_json
from opcheck.core.text import plural
from opcheck.knowledge.diff import KINDS, ChangeKind, Diff, Pair
from opcheck.render import markup
from opcheck.render.console import BLANK, paragraph
from opcheck.render.words import identity

FORMAT = 1
MAX_ROWS = 20  # of each kind but losses, which are all shown
_STYLES = {"lost": "bold red", "gained": "bold green"}


def terminal(diff: Diff, width: int, verbose: bool = False) -> Group:
    """Return the diff for the terminal."""
    parts: list[Text] = []
    for pair in diff.pairs:
        parts.append(paragraph(_title(pair), width, style="bold"))
        parts += [paragraph(line, width, indent=2) for line in _environment(pair)]
        for kind in KINDS:
            if rows := _rows(pair, kind):
                parts += [BLANK, Text(_count(pair, kind), _STYLES.get(kind, "bold"))]
                shown = rows if verbose or kind == "lost" else rows[:MAX_ROWS]
                for op, dtypes, change, detail in shown:
                    parts.append(paragraph(f"{op} {dtypes}: {change}", width, indent=2))
                    if detail and kind == "lost":
                        parts.append(paragraph(detail, width, 6, 0, "dim"))
                if len(shown) < len(rows):
                    parts.append(Text(f"  ... and {len(rows) - len(shown):,} more lines; --verbose shows them all."))
        parts.append(BLANK)
    return Group(*parts, *(paragraph(line, width) for line in _closing(diff)))


def markdown(diff: Diff) -> str:
    """Return the diff as Markdown."""
    blocks = []
    for pair in diff.pairs:
        blocks.append(f"### {markup.escape(_title(pair))}")
        blocks.append("\n".join(f"- {markup.escape(line)}" for line in _environment(pair)))
        for kind in KINDS:
            if rows := _rows(pair, kind):
                cells = ([markup.code(op), *map(markup.escape, rest)] for op, *rest in rows)
                body = markup.table(["operator", "dtypes", "change", "now"], cells)
                long = kind != "lost" and len(rows) > MAX_ROWS
                blocks.append(
                    markup.folded(_count(pair, kind), body) if long else f"**{_count(pair, kind)}**\n\n{body}"
                )
    return markup.document([*blocks, *map(markup.escape, _closing(diff))])


def json(diff: Diff) -> str:
    """Return the diff as JSON."""
    pairs = [
        {
            "old": identity(pair.old),
            "new": identity(pair.new),
            "environment": pair.environment,
            "compared": pair.compared,
            "changes": msgspec.to_builtins(pair.changes),
        }
        for pair in diff.pairs
    ]
    content = {
        "format": FORMAT,
        "counts": {kind: diff.count(kind) for kind in KINDS},
        "pairs": pairs,
        "only_old": [identity(target) for target in diff.only_old],
        "only_new": [identity(target) for target in diff.only_new],
    }
    return to_json(content, depth=4)


def _title(pair: Pair) -> str:
    return f"{pair.old.name} ({pair.old.how_known}) to {pair.new.name} ({pair.new.how_known})"


def _count(pair: Pair, kind: ChangeKind) -> str:
    return f"{kind.capitalize()}: {plural(len(pair.of_kind(kind)), 'cell')}"


def _environment(pair: Pair) -> list[str]:
    return [f"{key}: {old or 'none'} -> {new or 'none'}" for key, (old, new) in pair.environment.items()]


def _rows(pair: Pair, kind: ChangeKind) -> list[tuple[str, str, str, str]]:
    """Return a row for each operator and change. Dtypes that changed in the same way share a row."""
    groups: dict[tuple[str, str], tuple[list[str], str]] = {}
    for change in pair.of_kind(kind):
        what = f"{'backward ' if change.phase == 'backward' else ''}{change.old} -> {change.new}"
        what += ", only because it left the documents" if change.left_the_documents else ""
        groups.setdefault((change.op, what), ([], change.detail))[0].append(change.dtype)
    return [(op, ", ".join(dtypes), what, detail) for (op, what), (dtypes, detail) in groups.items()]


def _closing(diff: Diff) -> Iterator[str]:
    for target in diff.only_old:
        yield f"No longer covered: the whole target {target.name} ({target.how_known})."
    for target in diff.only_new:
        yield f"Newly covered: the whole target {target.name} ({target.how_known})."
    counts = ", ".join(f"{diff.count(kind):,} {kind}" for kind in KINDS)
    yield f"{plural(sum(pair.compared for pair in diff.pairs), 'cell')} known on both sides: {counts}."
