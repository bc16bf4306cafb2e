"""Pieces of Markdown in which users' text stays text."""

import html
import re
from collections.abc import Iterable, Sequence

from opcheck.core.text import printable
from opcheck.render.words import safe_link

# The last three would make a bare address, a mention or an emoji of the text.
_MARKUP = re.compile(r"[\\`*_\[\]|~$#]|^[+=-]|(?<=www)\.|@|:(?=\S)")
_LIST_NUMBER = re.compile(r"^([0-9]{1,9})([.)])(?= |$)")


def escape(text: object) -> str:
    """Return Markdown that shows exactly this text, on one line."""
    line = _MARKUP.sub(r"\\\g<0>", html.escape(printable(text).lstrip(), quote=False))
    return _LIST_NUMBER.sub(r"\1\\\2", line)


def code(text: object) -> str:
    """Return the text as inline code, or escaped if code could not hold it safely."""
    line = printable(text)
    if re.fullmatch(r"[^`|<>&\\\[\]]+", line):
        return f"`{line}`"
    return escape(line)


def link(label: str, address: str) -> str:
    """Return a space and the link, or nothing if the address is not a plain one."""
    return f" ([{label}]({address}))" if safe_link(address) else ""


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], centred_from: int | None = None) -> str:
    """Return a table of cells that are escaped already. Columns from `centred_from` on are centred."""
    rule = [":-:" if centred_from is not None and column >= centred_from else "---" for column in range(len(headings))]
    return "\n".join(f"| {' | '.join(row)} |" for row in (headings, rule, *rows))


def folded(summary: str, body: str) -> str:
    """Return a block that shows only its summary until it is opened."""
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>"


def document(blocks: Iterable[str]) -> str:
    """Return the blocks that are not empty, with blank lines between them."""
    return "\n\n".join(block for block in blocks if block) + "\n"
