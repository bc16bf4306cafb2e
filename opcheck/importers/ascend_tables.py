"""Reads Huawei's support tables: for each API, a tick or a cross a chip, and limits in prose."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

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
_MAIN_ARGUMENTS = ("input", "self", "dtype", "query", "abs", "params", "values", "tensor", "tensors")


@dataclass
class Entry:
    api: str
    file: str
    line: int
    ticks: dict[str, bool] = field(default_factory=dict)
    argument: str = ""
    # By chip, and by whether it holds for a constant pad ("为"), for the other modes ("非") or always ("").
    only: dict[tuple[str, str], set[str]] = field(default_factory=dict)
    never: dict[str, set[str]] = field(default_factory=dict)
    may_fall_back: bool = False
    limits: bool = False


@dataclass
class Tables:
    entries: list[Entry] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)  # each with its file and line


def read_tables(folder: Path) -> Tables:
    tables = Tables()
    parser = MarkdownIt("commonmark").enable("table")
    for path in sorted(folder.glob("*.md")):
        entry, in_limits = None, False
        for line, kind, token in _lines(parser.parse(read_bytes(path, MAX_BYTES).decode("utf-8-sig", "replace"))):
            text, problem = token.content.strip(), ""
            if kind == "heading":
                entry = None
            elif text.startswith("**原生文档**"):
                name = re.search(r"\[([\w.\\]+)\]\(", text)
                entry, in_limits = name and Entry(name[1].replace("\\", ""), path.name, line), False
                tables.entries += [entry] if entry else []
                problem = "" if entry else "no API is named"
            elif kind == "row" and (entry or "<term>" in text):
                problem = _read_row(entry, text) if entry else "a row outside any entry"
            elif entry and (in_limits or text.startswith("**限制与说明**")) and "<font" not in text:
                in_limits = True
                problem = _read_limit(entry, re.sub(r"^\*\*限制与说明\*\*\s*[：:]\s*", "", text))
            if problem:
                tables.unread.append(f"{path.name}:{line}: {entry.api + ': ' if entry else ''}{problem}")
    tables.unread += [f"{e.file}:{e.line}: {e.api}: it has no table of chips" for e in tables.entries if not e.ticks]
    return tables


def _lines(tokens: list[Token]) -> Iterator[tuple[int, str, Token]]:
    """Headings, paragraphs and the body rows of tables, each with its line number."""
    cells: list[str] = []
    for before, token in itertools.pairwise(tokens):
        if token.type == "tr_open" and token.map:
            line, cells = token.map[0] + 1, []
        elif token.type == "tr_close" and cells:
            yield line, "row", Token("row", "", 0, content="|".join(cells))
        elif token.type == "inline" and before.type == "td_open":
            cells.append("".join(child.content for child in token.children or ()))  # with entities decoded
        elif token.type == "inline" and token.map and before.type != "th_open":
            yield token.map[0] + 1, "heading" if before.type == "heading_open" else "text", token


def _chips(text: str) -> list[str]:
    return [chip for name, chip in CHIPS.items() if name in text]


def _read_row(entry: Entry, text: str) -> str:
    product, _, mark = text.partition("|")
    if not _chips(product) or mark.strip().rstrip("\ufe0f") not in _MARKS:
        return f"an unknown chip or mark: {text}"
    entry.ticks.update(dict.fromkeys(_chips(product), _MARKS[mark.strip().rstrip("\ufe0f")]))
    return ""


def _read_limit(entry: Entry, text: str) -> str:
    """What could not be read: a sentence that names a dtype, in a form that decides no whole cell."""
    prefix = _CHIP_PREFIX.match(text)
    chips, rest = (_chips(prefix[1]), text[prefix.end() :]) if prefix else (list(CHIPS.values()), text)
    if (only := _ONLY.match(rest)) and only[2] in _MAIN_ARGUMENTS and chips:
        entry.argument, rest = only[2], rest[only.end() :]
        entry.only.update({(chip, only[1] or ""): _dtypes(only[3]) for chip in chips})
    if never := _EXCEPT.fullmatch(rest):
        for chip in chips:
            entry.never.setdefault(chip, set()).update(_dtypes(never[1]))
    elif (extra := _EXTRA.fullmatch(rest)) and all((chip, "") in entry.only for chip in chips):
        for chip in chips:
            entry.only[chip, ""] |= _dtypes(extra[1])
    elif rest.strip("。 "):
        entry.limits = True
        entry.may_fall_back |= "回退至CPU" in rest
        return f"kept only as a further limit: {text[:80]}" if re.search(_DTYPE, rest) else ""
    return ""


def _dtypes(text: str) -> set[str]:
    return {SPELLINGS[name] for name in re.findall(_DTYPE, text)}
