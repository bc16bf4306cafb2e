"""Waivers: findings that a team has accepted. They name no line, so they survive edits."""

import contextlib
import fnmatch
import functools
import itertools
import re
import tempfile
import textwrap
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any, Literal, get_args

import msgspec
import yaml
from msgspec import Struct

from opcheck.core.dtypes import parse_dtypes
from opcheck.core.errors import OpcheckError, unknown_name
from opcheck.core.files import check_format, read_bytes, write_atomically
from opcheck.core.kernels import SEPARATE_ALIASES
from opcheck.core.names import bundled_catalogue, is_glob
from opcheck.core.report import Target
from opcheck.core.status import Status, parse_statuses
from opcheck.core.yamlfile import MAX_BYTES, YamlFile
from opcheck.devices import bundled_name
from opcheck.gate.findings import Finding, FindingKind

FORMAT = 2
_KEYS = ("op", "dtype", "kind", "status", "target", "path", "reason")
_OTHER_SPELLINGS = {"operator": "op", "file": "path"}
_KINDS_WITH_DTYPE = ("", "operator", "limit")
_WRITTEN_IN_FORMAT_1 = re.compile(r"accepted as (\w+)")  # the reason that --write-waivers gave then
_LIST_ITEM = re.compile(r"^( *)- ", re.MULTILINE)
_EMPTY_LIST_AT_THE_END = re.compile(r":\s*\[\s*]\s*\Z")
_OPERATOR_NAME = re.compile(r"[\w.:-]+(\(\))?")


class Waiver(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """A waiver with a `status` is exact. One without is of format 1, and covers any status and either dtype."""

    op: str
    dtype: str = ""
    kind: FindingKind | Literal[""] = ""
    status: Status | None = None
    target: str = ""
    path: str = ""
    reason: str

    def __str__(self) -> str:
        parts = (("in", self.dtype), ("as", self.status), ("on", self.target), ("at", self.path))
        return self.op + "".join(f" {word} {value}" for word, value in parts if value)

    def is_for(self, target: Target) -> bool:
        """Return whether the waiver names this target, or names none."""
        wanted, _, release = self.target.lower().partition("@")
        name, _, named_release = target.name.lower().partition("@")
        target_release = named_release or target.release.rpartition(" ")[2]
        if release and not re.match(rf"{re.escape(release)}(?!\d)", target_release):
            return False
        return wanted in ("", name, target.device) or bundled_name(wanted) in (name, target.environment.get("family"))

    def covers(self, finding: Finding, target: Target) -> bool:
        """Return whether it waives a finding that its `op` names."""
        if finding.kind not in self._kinds or self._exact_status not in ("", finding.status):
            return False
        return self._covers_dtype(finding) and self._covers_file(finding.file) and self.is_for(target)

    @property
    def _exact_status(self) -> str:
        if self.status:
            return self.status
        written = _WRITTEN_IN_FORMAT_1.fullmatch(self.reason)
        return written[1] if written else ""

    @property
    def _kinds(self) -> tuple[str, ...]:
        if self.kind:
            return (self.kind,)
        if self.status:
            return ("operator",)
        return _KINDS_WITH_DTYPE

    def _covers_dtype(self, finding: Finding) -> bool:
        if not self.dtype:
            return True
        dtypes = {finding.offending}
        if not self._exact_status:
            dtypes.add(finding.dtype)
        return not dtypes.isdisjoint(parse_dtypes([self.dtype]))

    def _covers_file(self, file: str) -> bool:
        path = _plain_path(self.path)
        file = _plain_path(file)
        return path in (".", file) or fnmatch.fnmatchcase(file, path) or file.startswith(f"{path}/")


def _plain_path(path: str) -> str:
    return str(PurePosixPath(path.replace("\\", "/")))


def waiver_for(finding: Finding) -> Waiver:
    """Return the waiver that covers this finding, in its file, and nothing else."""
    return Waiver(
        op=finding.op,
        dtype=finding.offending,
        kind="" if finding.kind == "operator" else finding.kind,
        status=finding.status,
        target=finding.target,
        path=finding.file,
        reason=f"accepted as {finding.status}",
    )


class WaiverIndex:
    """Finds the waivers of a finding without reading them all, and remembers which were used."""

    def __init__(self, waivers: Sequence[Waiver]) -> None:
        self.used: set[Waiver] = set()
        self._filed: dict[tuple[str, str], dict[Waiver, int]] = {}  # by operator and path; a glob is filed as ""
        self._covering: dict[object, Waiver | None] = {}
        rows = functools.cache(bundled_catalogue().rows)
        for position, waiver in enumerate(waivers):
            path = _plain_path(waiver.path)
            for op in ("",) if is_glob(waiver.op) else (waiver.op.removeprefix("torch."), *rows(waiver.op)):
                for place in (path, "") if is_glob(path) else (path,):
                    self._filed.setdefault((op, place), {}).setdefault(waiver, position)
        self._rows = rows

    def covering(self, finding: Finding, target: Target) -> Waiver | None:
        """Return the first waiver that covers a finding, if any."""
        key = (finding.op, finding.kind, finding.status, finding.dtype, finding.offending, finding.file, target.name)
        if key not in self._covering:
            found = [waiver for waiver in self._candidates(finding) if waiver.covers(finding, target)]
            self.used.update(found)
            self._covering[key] = next(iter(found), None)
        return self._covering[key]

    def _candidates(self, finding: Finding) -> list[Waiver]:
        """Return the waivers that name a finding's operator and may be for its file, in the order of their file."""
        # Waivers that an earlier release wrote name a separate alias by its operator.
        names = {finding.op.removeprefix("torch."), SEPARATE_ALIASES.get(finding.op, finding.op)}
        file = _plain_path(finding.file)
        folders = map(str, PurePosixPath(file).parents)
        positions: dict[Waiver, int] = {}
        for key in itertools.product((*names, ""), (file, "", ".", *folders)):
            positions.update(self._filed.get(key, {}))
        in_order = sorted(positions, key=positions.__getitem__)
        return [waiver for waiver in in_order if self._names(waiver, names)]

    def _names(self, waiver: Waiver, names: set[str]) -> bool:
        pattern = waiver.op.removeprefix("torch.")
        return any(fnmatch.fnmatchcase(name, pattern) or name in self._rows(waiver.op) for name in names)


def read_waivers(path: Path) -> list[Waiver]:
    """Return the waivers in a file, one for each operator and dtype. Raise one error for all its faults."""
    file = YamlFile(path)
    content = file.content if isinstance(file.content, dict) else {"waivers": file.content}
    keys = file.keys(content, ("waivers", "format"), "")
    version = keys.get("format", 1)
    check_format(path, version, FORMAT)
    entries = keys.get("waivers") or []
    if not isinstance(entries, list):
        entries = [entries]
    waivers = []
    for number, entry in enumerate(entries, 1):
        waivers += _read_entry(file, entry, f"waiver {number}", needs_status=version != 1)
    file.finish()
    return waivers


def _read_entry(file: YamlFile, entry: object, where: str, needs_status: bool) -> list[Waiver]:
    """Return the waivers that one entry stands for. Its faults are added to the file's."""
    fields = _tidied(file.keys(entry, _KEYS, where, _OTHER_SPELLINGS))
    ops = file.names(fields.pop("op", None), f"{where}: op")
    dtypes = file.names(fields.pop("dtype", None), f"{where}: dtype")
    has_dtype = fields.get("kind", "") in _KINDS_WITH_DTYPE
    is_missing = {
        "op": not ops,
        "dtype": has_dtype and not dtypes,
        "status": needs_status and "status" not in fields,
        "reason": not fields["reason"],
    }
    if isinstance(entry, dict):
        file.faults += [f"{where}: it has no {key}" for key in is_missing if is_missing[key]]
    waivers = []
    with file.checking(where):
        parse_dtypes(dtypes)
        _check_status_and_kind(fields)
        for op in ops:
            _check_operator(op)
        for op, dtype in itertools.product(ops, dtypes if has_dtype else [""]):
            waivers.append(msgspec.convert({**fields, "op": op, "dtype": dtype}, Waiver))
    return waivers


def _tidied(written: dict[str, Any]) -> dict[str, Any]:
    """Return an entry's fields without empty values, spaces at the ends, or capitals in a kind or a status."""
    fields: dict[str, Any] = {"reason": ""}
    for key, value in written.items():
        if value is None:
            continue
        if key in ("kind", "status"):
            value = str(value).lower()
        if key == "reason" or isinstance(value, str):
            value = str(value).strip()
        fields[key] = value
    return fields


def _check_status_and_kind(fields: dict[str, Any]) -> None:
    if "status" in fields:
        parse_statuses([fields["status"]])
    if "kind" in fields and fields["kind"] not in get_args(FindingKind):
        raise unknown_name("kind", fields["kind"], get_args(FindingKind))


def _check_operator(op: str) -> None:
    """Check only the form of a name. A trace can have operators that the catalogue lacks."""
    if not is_glob(op) and not _OPERATOR_NAME.fullmatch(op):
        raise OpcheckError(f"{op!r:.80} is not an operator's name")


def add_waivers(path: Path, new: Sequence[Waiver]) -> None:
    """Add waivers to a file. They are appended as text where possible, so that its comments stay."""
    if not path.exists():
        write_atomically(path, _dump({"format": _format_for(new), "waivers": new}))
        return
    if not new:
        return
    old = read_waivers(path)
    text = read_bytes(path, MAX_BYTES).decode("utf-8-sig", errors="replace")
    appended = _appended(text, new, is_empty=not old)
    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(OpcheckError):
        draft = Path(folder, path.name)
        write_atomically(draft, appended)
        if read_waivers(draft) == [*old, *new]:
            write_atomically(path, appended)
            return
    if "#" in text:
        raise OpcheckError(f"{path} does not end in its list of waivers, and rewriting it would lose its comments")
    write_atomically(path, _dump({"format": _format_for(old), "waivers": [*old, *new]}))


def _format_for(waivers: Sequence[Waiver]) -> int:
    return FORMAT if all(waiver.status for waiver in waivers) else 1


def _appended(text: str, new: Sequence[Waiver], is_empty: bool) -> str:
    """Return a file's text with more waivers at its end, in its own indentation and line ends."""
    line_end = "\r\n" if "\r\n" in text else "\n"
    item = _LIST_ITEM.search(text)
    indentation = item[1] if item else ""
    text = text.rstrip()
    if is_empty:
        text = _EMPTY_LIST_AT_THE_END.sub(":", text)
    text += "\n" + textwrap.indent(_dump(new), indentation)
    return text.replace("\r\n", "\n").replace("\n", line_end)


def _dump(content: object) -> str:
    return yaml.safe_dump(msgspec.to_builtins(content), sort_keys=False, allow_unicode=True, width=120)
