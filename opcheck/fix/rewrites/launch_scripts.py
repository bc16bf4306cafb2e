"""`CUDA_VISIBLE_DEVICES=0,1` and its kin, in a shell script."""

import re
from collections.abc import Iterator

from opcheck.fix.edits import Edit
from opcheck.fix.rewrites import Rewrite
from opcheck.fix.variables import ANY_NAME, counterpart

_PART = re.compile(
    r"""(?P<skipped> \\\r?\n | [ \t\r]+ | \#[^\n]* )
      | (?P<document> <<-?[ \t]*(?P<quote>['"]?)(?P<end>\w+)(?P=quote) .*? ^\t*(?P=end)\r?$ )
      | (?P<separator> [\n;&|()] )
      | (?P<word> (?: '[^']*' | "(?:\\.|[^"\\])*" | `[^`]*` | \$\([^)]*\) | \$\{[^}]*\} | \\. | [^\s;&|()'"`\\] )+ )""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_ASSIGNMENT = re.compile(r"(\w+)=(.*)", re.DOTALL)
_BEFORE_A_COMMAND = ("export", "env", "then", "do", "else", "time", "{")
_RUNS_A_COMMAND = re.compile(r"`|\$\(|RANDOM")


def _edits(content: bytes) -> Iterator[Edit]:
    text, may_assign = content.decode("latin-1"), True  # one character a byte, whatever its encoding
    for part in _PART.finditer(text):
        word = part["word"]
        if word and may_assign and (assigned := _ASSIGNMENT.fullmatch(word)):
            name, value = assigned.groups()
            other = counterpart(name, None if "$" in value else value.strip("'\""))
            value = value.replace(f"${{{name}:-", f"${{{other}:-")  # a default
            is_plain = name not in value and not re.search(rf"\bexport[ \t]+{name}(?!=)", text)
            if other and other not in text and is_plain and not _RUNS_A_COMMAND.search(value):
                words = f" {other}={value}".encode("latin-1")
                yield Edit(text.count("\n", 0, part.start()) + 1, part.end(), lambda _, words=words: words)  # type: ignore[misc]
        elif not part["skipped"]:
            may_assign = not word or (may_assign and word in _BEFORE_A_COMMAND)


REWRITE = Rewrite("launch scripts set the NPU's variables with CUDA's", ANY_NAME, _edits, is_for_shell=True)
