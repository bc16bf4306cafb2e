"""`CUDA_VISIBLE_DEVICES=0,1` and its kin, in a shell script."""

import re
from collections.abc import Iterator

from opcheck.fix.edits import Edit
from opcheck.fix.rewrites import Rewrite
from opcheck.fix.shell import edit_at, parts_of
from opcheck.fix.variables import ANY_NAME, counterpart

_ASSIGNMENT = re.compile(r"(\w+)=(.*)", re.DOTALL)
_BEFORE_A_COMMAND = ("export", "env", "then", "do", "else", "time", "{")
_RUNS_A_COMMAND = re.compile(r"`|\$\(|RANDOM")


def _edits(content: bytes) -> Iterator[Edit]:
    may_assign = True
    for part in parts_of(content):
        word = part["word"]
        text = part.string
        if word and may_assign and (assigned := _ASSIGNMENT.fullmatch(word)):
            name, value = assigned.groups()
            other = counterpart(name, None if "$" in value else value.strip("'\""))
            value = value.replace(f"${{{name}:-", f"${{{other}:-")  # a default
            is_plain = name not in value and not re.search(rf"\bexport[ \t]+{name}(?!=)", text)
            if other and other not in text and is_plain and not _RUNS_A_COMMAND.search(value):
                yield edit_at(part, f"{word} {other}={value}")
        elif not part["skipped"]:
            may_assign = not word or (may_assign and word in _BEFORE_A_COMMAND)


REWRITE = Rewrite("launch scripts set the NPU's variables with CUDA's", ANY_NAME, _edits, is_for_shell=True)
