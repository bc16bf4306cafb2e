"""Reads Huawei's support tables: for each API, a tick or a cross a chip, and limits in prose."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

from opcheck.core.dtypes import SPELLINGS
from opcheck.core.files import MIB, read_bytes

MAX_BYTES = 8 * MIB
CHIPS = {"Atlas A2": "atlas-a2", "Atlas A3": "atlas-a3", "Ascend 950": "ascend-950"}
_MARKS = {"✔": True, "✘": False}
_DTYPE = r"(?:bf16|fp(?:16|32|64)|b?float(?:16|32|64)|double|u?int(?:8|16|32|64)|bool|complex(?:32|64|128))"
_LIST = rf"{_DTYPE}(?:\s*[，、,和]\s*{_DTYPE})*"
_CHIP_PREFIX = re.compile(r"((?:<term>[^<]*</term>[、/]?)+)：?")
_ONLY = re.compile(rf"(?:属性`mode`([为非])constant时，)?`(\w+)`(?:、`\w+`)*仅支持(?:输出)?({_LIST})")
_EXCEPT = re.compile(rf"，?不支持({_LIST})(?:数据类型)?")
_EXTRA = re.compile(rf"额外支持({_LIST})")
_PAD_MODES = {"为": "constant", "非": "other", None: ""}
_ABOUT_THE_950 = "针对<term>Ascend 950"
_MAIN_ARGUMENTS = (
    "output",
    "output_tensor",
    "input",
    "self",
    "dtype",
    "query",
    "abs",
    "params",
    "values",
    "tensor",
    "tensors",
)


class Sentence(NamedTuple):
    """A sentence under an entry that is not its list of dtypes."""

    text: str
    chips: list[str]


@dataclass
class TableEntry:
    api: str
    file: str
    line: int
    argument: str = ""  # the one that its list is for
    ticks: dict[str, bool] = field(default_factory=dict)
    # By chip, and by whether it holds for a pad's "constant" mode, for the "other" modes, or always ("").
    only: dict[tuple[str, str], set[str]] = field(default_factory=dict)
    never: dict[str, set[str]] = field(default_factory=dict)
    notes: list[Sentence] = field(default_factory=list)

    @property
    def place(self) -> str:
        """Return the file, the line and the API, for a message."""
        return f"{self.file}:{self.line}: {self.api}"


@dataclass
class Pages:
    entries: list[TableEntry] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)  # each with its file and line


def read_pages(folder: Path) -> Pages:
    """Return the entries of all the pages in a folder, and the lines that could not be read."""
    pages = Pages()
    parser = MarkdownIt("commonmark").enable("table")
    for path in sorted(folder.glob("*.md")):
        entry = None
        in_limits = False
        for line, kind, token in _lines(parser.parse(read_bytes(path, MAX_BYTES).decode("utf-8-sig", "replace"))):
            text = token.content.strip()
            problem = ""
            if kind == "heading":
                entry = None
            elif text.startswith("**原生文档**"):
                name = re.search(r"\[([\w.\\]+)\]\(", text)
                entry = name and TableEntry(name[1].replace("\\", ""), path.name, line)
                in_limits = False
                if entry:
                    pages.entries.append(entry)
                problem = "" if entry else "no API is named"
            elif kind == "row" and (entry or "<term>" in text):
                problem = _read_row(entry, text) if entry else "a row outside any entry"
            elif entry and (in_limits or text.startswith("**限制与说明**")) and "<font" not in text:
                in_limits = True
                _read_limit(entry, re.sub(r"^\*\*限制与说明\*\*\s*[：:]\s*", "", text))
            if problem:
                pages.unread.append(f"{path.name}:{line}: {entry.api + ': ' if entry else ''}{problem}")
    pages.unread += [f"{entry.place}: it has no table of chips" for entry in pages.entries if not entry.ticks]
    return pages


def _lines(tokens: list[Token]) -> Iterator[tuple[int, str, Token]]:
    """Yield the headings, the paragraphs and the body rows of tables, each with its line number."""
    cells: list[str] = []
    for before, token in itertools.pairwise(tokens):
        if token.type == "tr_open" and token.map:
            line = token.map[0] + 1
            cells = []
        elif token.type == "tr_close" and cells:
            yield line, "row", Token("row", "", 0, content="|".join(cells))
        elif token.type == "inline" and before.type == "td_open":
            cells.append("".join(child.content for child in token.children or ()))  # with entities decoded
        elif token.type == "inline" and token.map and before.type != "th_open":
            yield token.map[0] + 1, "heading" if before.type == "heading_open" else "text", token


def _chips(text: str) -> list[str]:
    return [chip for name, chip in CHIPS.items() if name in text]


def _read_row(entry: TableEntry, text: str) -> str:
    product, _, mark = text.partition("|")
    if not _chips(product) or mark.strip().rstrip("\ufe0f") not in _MARKS:
        return f"an unknown chip or mark: {text}"
    entry.ticks.update(dict.fromkeys(_chips(product), _MARKS[mark.strip().rstrip("\ufe0f")]))
    return ""


def _read_limit(entry: TableEntry, text: str) -> None:
    """Add a sentence to the entry: as a list of dtypes if it is one, and else as a note."""
    prefix = _CHIP_PREFIX.match(text)
    chips, rest = (_chips(prefix[1]), text[prefix.end() :]) if prefix else (list(CHIPS.values()), text)
    if not chips:  # it is about a product that has no rows in the tables
        return
    if (only := _ONLY.match(rest)) and only[2] in _MAIN_ARGUMENTS:
        entry.argument, rest = only[2], rest[only.end() :]
        entry.only.update({(chip, _PAD_MODES[only[1]]): _dtypes(only[3]) for chip in chips})
    if never := _EXCEPT.fullmatch(rest):
        for chip in chips:
            entry.never.setdefault(chip, set()).update(_dtypes(never[1]))
    elif (extra := _EXTRA.fullmatch(rest)) and all((chip, "") in entry.only for chip in chips):
        for chip in chips:
            entry.only[chip, ""] |= _dtypes(extra[1])
    elif rest.strip("。 "):
        entry.notes.append(Sentence(rest, ["ascend-950"] if rest.startswith(_ABOUT_THE_950) else chips))


def _dtypes(text: str) -> set[str]:
    return {SPELLINGS[name] for name in re.findall(_DTYPE, text)}
