"""Waivers: findings that a team has accepted. They name no line, so they survive edits."""

import contextlib
import fnmatch
import re
import tempfile
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath

import msgspec
import yaml
from msgspec import Struct

from opcheck.core.chips import bundled_name
from opcheck.core.dtypes import parse_dtypes
from opcheck.core.errors import OpcheckError
from opcheck.core.files import check_format, read_bytes, write_atomically
from opcheck.core.kernels import SEPARATE_ALIASES
from opcheck.core.names import bundled_catalogue, is_glob
from opcheck.core.report import Target
from opcheck.core.yamlfile import MAX_BYTES, YamlFile

FORMAT = 1
_KEYS = ("op", "dtype", "target", "path", "reason")
_ALSO = {"operator": "op", "file": "path"}


class Waiver(Struct, frozen=True, omit_defaults=True, kw_only=True):
    op: str
    dtype: str
    target: str = ""
    path: str = ""
    reason: str

    def __str__(self) -> str:
        return f"{self.op} in {self.dtype}" + "".join(
            f" {word} {value}" for word, value in (("on", self.target), ("at", self.path)) if value
        )

    def is_for(self, target: Target) -> bool:
        wanted, _, release = self.target.lower().partition("@")
        name, _, own_release = target.name.lower().partition("@")
        if release and not str(own_release or target.release.rpartition(" ")[2]).startswith(release):
            return False
        return wanted in ("", name, target.device) or bundled_name(wanted) in (name, target.environment.get("family"))

    def covers(self, op: str, dtypes: Iterable[str], target: Target, file: str) -> bool:
        catalogue = bundled_catalogue()
        # Waivers that an earlier release wrote name a separate alias by its operator.
        is_named = not {op, SEPARATE_ALIASES.get(op)}.isdisjoint(catalogue.rows(self.op))
        names_op = is_named or fnmatch.fnmatchcase(op, self.op.removeprefix("torch."))
        path = str(PurePosixPath(self.path.replace("\\", "/")))
        in_path = path in (".", file) or fnmatch.fnmatchcase(file, path) or file.startswith(f"{path}/")
        return names_op and in_path and self.is_for(target) and not set(dtypes).isdisjoint(parse_dtypes([self.dtype]))


def read_waivers(path: Path) -> list[Waiver]:
    file = YamlFile(path)
    content = file.content if isinstance(file.content, dict) else {"waivers": file.content}
    keys = file.keys(content, ("waivers", "format"), "")
    check_format(path, keys.get("format", FORMAT), FORMAT)
    entries = keys.get("waivers") or []
    waivers = []
    for index, entry in enumerate(entries if isinstance(entries, list) else [entries], 1):
        where = f"waiver {index}"
        fields = {key: value for key, value in file.keys(entry, _KEYS, where, _ALSO).items() if value is not None}
        ops, dtypes = (file.names(fields.pop(key, None), f"{where}: {key}") for key in ("op", "dtype"))
        reason = str(fields.pop("reason", "")).strip()
        if isinstance(entry, dict):
            lacking = [key for key, value in (("op", ops), ("dtype", dtypes), ("reason", reason)) if not value]
            file.faults += [f"{where}: it has no {key}" for key in lacking]
        with file.checking(where):
            parse_dtypes(dtypes)
            for op in ops:
                _check_operator(op)
            trimmed = {key: value.strip() if isinstance(value, str) else value for key, value in fields.items()}
            pairs = ({"op": op, "dtype": dtype} for op in ops for dtype in dtypes)
            waivers += [msgspec.convert({**trimmed, **pair, "reason": reason}, Waiver) for pair in pairs]
    file.finish()
    return waivers


def _check_operator(op: str) -> None:
    """A trace can name operators that the catalogue lacks, so a misspelt one shows as stale, not as an error."""
    if not is_glob(op) and not re.fullmatch(r"[\w.:-]+(\(\))?", op):
        raise OpcheckError(f"{op!r:.80} is not an operator's name")


def add_waivers(path: Path, new: Sequence[Waiver]) -> None:
    """Appended as text where the file's layout allows it, so that its comments stay."""
    if not path.exists():
        write_atomically(path, _dump({"format": FORMAT, "waivers": new}))
        return
    if not new:
        return
    old = read_waivers(path)
    text = read_bytes(path, MAX_BYTES).decode("utf-8-sig", errors="replace")
    item = re.search(r"^( *)- ", text, re.MULTILINE)
    added = textwrap.indent(_dump(new), item[1] if item else "")
    appended = f"{text.rstrip()}\n{added}" if old else re.sub(r":\s*\[\s*]\s*\Z", ":", text.rstrip()) + f"\n{added}"
    appended = re.sub(r"\r?\n", "\r\n" if "\r\n" in text else "\n", appended)
    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(OpcheckError):
        write_atomically(draft := Path(folder, path.name), appended)
        if read_waivers(draft) == [*old, *new]:
            write_atomically(path, appended)
            return
    if "#" in text:
        raise OpcheckError(f"{path} does not end in its list of waivers, and rewriting it would lose its comments")
    write_atomically(path, _dump({"format": FORMAT, "waivers": [*old, *new]}))


def _dump(content: object) -> str:
    return yaml.safe_dump(msgspec.to_builtins(content), sort_keys=False, allow_unicode=True, width=120)
