"""What `explain` prints: for the terminal, in Markdown and in JSON."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import replace
from rich.console import Group
from rich.text import Text

from opcheck.core.files import to_json
from opcheck.core.report import Target
from opcheck.knowledge.answers import Answer, Citation
from opcheck.render import markup, words
from opcheck.render.console import BLANK, STYLES, paragraph

FORMAT = 1


class _Block(NamedTuple):
    """One answer, for all the dtypes that get it."""

    answer: Answer
    dtypes: list[str]

    @property
    def title(self) -> str:
        answer = self.answer
        subject = f"the gradient of {answer.op}" if answer.phase == "backward" else answer.op
        known = f"{answer.evidence}, {answer.origin}"
        return f"{subject} in {', '.join(self.dtypes)} on {answer.target}: {answer.status} ({known})"

    @property
    def facts(self) -> list[tuple[str, str]]:
        facts = (("Why", self.answer.detail), ("Rule", self.answer.rule), ("Instead", self.answer.fix))
        return [(label, text) for label, text in facts if text]

    @property
    def limits(self) -> list[str]:
        return [text + " (the gate checks this)" * (text not in self.answer.unchecked) for text in self.answer.limits]

    @property
    def citations(self) -> Iterator[tuple[str, list[Citation]]]:
        for heading, used in (("Claims used", True), ("Claims overruled", False)):
            if claims := [c for c in self.answer.claims if c.used is used and c.says not in self.answer.limits]:
                yield heading, claims

    def link_of(self, limit: int) -> str:
        return next((claim.url for claim in self.answer.claims if claim.says == self.answer.limits[limit]), "")


def _blocks(answers: Sequence[Answer]) -> list[_Block]:
    alike: dict[Answer, list[str]] = {}
    for answer in answers:
        alike.setdefault(replace(answer, dtype=""), []).append(answer.dtype)
    return [_Block(answer, dtypes) for answer, dtypes in alike.items()]


def _closing(targets: Sequence[Target]) -> list[str]:
    return [f"{target.name} ({target.how_known}): {words.environment(target)}" for target in targets]


def terminal(answers: Sequence[Answer], targets: Sequence[Target], width: int) -> Group:
    parts: list[Text] = []
    for block in _blocks(answers):
        parts.append(paragraph(block.title, width, style=f"bold {STYLES[block.answer.status]}"))
        parts += [paragraph(f"{label}: {text}", width, indent=2) for label, text in block.facts]
        lists = {"Limits": [(text, block.link_of(at)) for at, text in enumerate(block.limits)]}
        lists |= {heading: [(f"{c.says} [{c.source}]", c.url) for c in claims] for heading, claims in block.citations}
        for heading, items in lists.items():
            parts += [Text(f"  {heading}:", "bold")] if items else []
            for (text, url), (_, next_url) in zip(items, [*items[1:], ("", "")], strict=False):
                parts.append(paragraph(f"- {text}", width, indent=2))
                # Items in a row that share a link show it once, after the last of them.
                parts += [paragraph(url, width, indent=4, style="dim")] if url not in ("", next_url) else []
        parts.append(BLANK)
    return Group(*parts, *(paragraph(line, width, style="dim") for line in _closing(targets)))


def markdown(answers: Sequence[Answer], targets: Sequence[Target]) -> str:
    parts = []
    for block in _blocks(answers):
        parts.append(f"### {markup.escape(block.title)}")
        parts += [f"**{label}:** {markup.escape(text)}" for label, text in block.facts]
        limits = [
            f"- {markup.escape(t)}{markup.link('source', block.link_of(at))}" for at, t in enumerate(block.limits)
        ]
        parts += ["**Limits:**", "\n".join(limits)] if limits else []
        for heading, claims in block.citations:
            items = (f"- {markup.escape(c.says)}{markup.link(markup.escape(c.source), c.url)}" for c in claims)
            parts += [f"**{heading}:**", "\n".join(items)]
    return markup.document([*parts, *map(markup.escape, [*_closing(targets), *words.credits(targets)])])


def json(answers: Sequence[Answer], targets: Sequence[Target]) -> str:
    content = {"format": FORMAT, "answers": msgspec.to_builtins(answers), "targets": [*map(words.identity, targets)]}
    return to_json(content, depth=4)
