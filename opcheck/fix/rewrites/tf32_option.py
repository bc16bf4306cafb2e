"""`--tf32 True` in a shell script, for which transformers raises an error on an NPU."""

import re
from collections.abc import Iterator

from opcheck.fix.edits import Edit
from opcheck.fix.rewrites import Rewrite, Safety
from opcheck.fix.shell import edit_at, parts_of


def _edits(content: bytes) -> Iterator[Edit]:
    words = [part for part in parts_of(content) if not part["skipped"]]
    for before, word in zip([None, *words], words, strict=False):
        follows_the_option = before is not None and before[0] == "--tf32"
        if found := re.fullmatch(f"({'' if follows_the_option else '--tf32='})[Tt]rue", word[0]):
            yield edit_at(word, f"{found[1]}False")


REWRITE = Rewrite(
    "launch scripts turn `--tf32` off",
    r"--tf32",
    _edits,
    Safety.UNSAFE,
    "CUDA then multiplies in full float32, which is slower",
    is_for_shell=True,
)
