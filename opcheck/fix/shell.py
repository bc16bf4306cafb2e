"""Splits a shell script into its words, and edits one of them."""

import re
from collections.abc import Iterator

from opcheck.fix.edits import Edit

_ANY_BYTES = "latin-1"  # one character a byte, whatever the script's encoding
_PART = re.compile(
    r"""(?P<skipped> \\\r?\n | [ \t\r]+ | \#[^\n]* )
      | (?P<document> <<-?[ \t]*(?P<quote>['"]?)(?P<end>\w+)(?P=quote) .*? ^\t*(?P=end)\r?$ )
      | (?P<separator> [\n;&|()] )
      | (?P<word> (?: '[^']*' | "(?:\\.|[^"\\])*" | `[^`]*` | \$\([^)]*\) | \$\{[^}]*\} | \\. | [^\s;&|()'"`\\] )+ )""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)


def parts_of(content: bytes) -> Iterator[re.Match[str]]:
    """Yield each word, separator, here-document and skipped part, such as a comment."""
    return _PART.finditer(content.decode(_ANY_BYTES))


def edit_at(word: re.Match[str], text: str) -> Edit:
    """Return an edit that puts other text in a word's place."""
    return Edit(word.string.count("\n", 0, word.start()) + 1, range(*word.span()), lambda _: text.encode(_ANY_BYTES))
