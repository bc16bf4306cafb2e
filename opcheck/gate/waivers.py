"""Waivers: findings that a team has accepted. They name no line, so they survive edits."""

import contextlib
import fnmatch
import functools
import re
import tempfile
import textwrap
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Literal, get_args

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
_ALSO = {"operator": "op", "file": "path"}
_KINDS_WITH_DTYPE = ("", "operator", "limit")
_WRITTEN_IN_FORMAT_1 = re.compile(r"accepted as (\w+)")  # the reason that --write-waivers gave then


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
        name, _, own_release = target.name.lower().partition("@")
        if release and not re.match(rf"{re.escape(release)}(?!\d)", own_release or target.release.rpartition(" ")[2]):
            return False
        return wanted in ("", name, target.device) or bundled_name(wanted) in (name, target.environment.get("family"))

    def covers(self, finding: Finding, target: Target) -> bool:
        """Return whether it waives a finding that its `op` names."""
        written = _WRITTEN_IN_FORMAT_1.fullmatch(self.reason)
        status = self.status or (written and written[1])
        dtypes = {finding.offending} if status else {finding.offending, finding.dtype}
        kinds = (self.kind,) if self.kind else ("operator",) if self.status else _KINDS_WITH_DTYPE
        path, file = _plain_path(self.path), _plain_path(finding.file)
        return (
            finding.kind in kinds
            and status in (None, finding.status)
            and (not self.dtype or not dtypes.isdisjoint(parse_dtypes([self.dtype])))
            and (path in (".", file) or fnmatch.fnmatchcase(file, path) or file.startswith(f"{path}/"))
            and self.is_for(target)
        )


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
            # Waivers that an earlier release wrote name a separate alias by its operator.
            names = {finding.op.removeprefix("torch."), SEPARATE_ALIASES.get(finding.op, finding.op)}
            file = _plain_path(finding.file)
            paths = (file, "", ".", *map(str, PurePosixPath(file).parents))
            near = {w: at for op in (*names, "") for path in paths for w, at in self._filed.get((op, path), {}).items()}
            found = [
                w for w in sorted(near, key=near.__getitem__) if self._names(w, names) and w.covers(finding, target)
            ]
            self.used.update(found)
            self._covering[key] = next(iter(found), None)
        return self._covering[key]

    def _names(self, waiver: Waiver, names: set[str]) -> bool:
        pattern = waiver.op.removeprefix("torch.")
        return any(fnmatch.fnmatchcase(name, pattern) or name in self._rows(waiver.op) for name in names)


def read_waivers(path: Path) -> list[Waiver]:
    """Return the waivers in a file, one for each operator and dtype. Raise one error for all its faults."""
    file = YamlFile(path)
    content = file.content if isinstance(file.content, dict) else {"waivers": file.content}
    keys = file.keys(content, ("waivers", "format"), "")
    check_format(path, version := keys.get("format", 1), FORMAT)
    entries = keys.get("waivers") or []
    waivers = []
    for index, entry in enumerate(entries if isinstance(entries, list) else [entries], 1):
        where = f"waiver {index}"
        fields = {key: value for key, value in file.keys(entry, _KEYS, where, _ALSO).items() if value is not None}
        ops, dtypes = (file.names(fields.pop(key, None), f"{where}: {key}") for key in ("op", "dtype"))
        reason = str(fields.pop("reason", "")).strip()
        trimmed = {key: value.strip() if isinstance(value, str) else value for key, value in fields.items()}
        trimmed |= {key: str(trimmed[key]).lower() for key in ("kind", "status") if key in trimmed}
        has_dtype = trimmed.get("kind", "") in _KINDS_WITH_DTYPE
        if isinstance(entry, dict):
            needed = {"op": ops, "dtype": dtypes or not has_dtype, "status": version == 1 or "status" in trimmed}
            file.faults += [
                f"{where}: it has no {key}" for key, given in {**needed, "reason": reason}.items() if not given
            ]
        with file.checking(where):
            parse_dtypes(dtypes)
            parse_statuses([trimmed["status"]] if "status" in trimmed else [])
            if trimmed.get("kind", "operator") not in get_args(FindingKind):
                raise unknown_name("kind", trimmed["kind"], get_args(FindingKind))
            for op in ops:
                _check_operator(op)
            pairs = ({"op": op, "dtype": dtype} for op in ops for dtype in (dtypes if has_dtype else [""]))
            waivers += [msgspec.convert({**trimmed, **pair, "reason": reason}, Waiver) for pair in pairs]
    file.finish()
    return waivers


def _check_operator(op: str) -> None:
    """Check only the form of a name. A trace can have operators that the catalogue lacks."""
    if not is_glob(op) and not re.fullmatch(r"[\w.:-]+(\(\))?", op):
        raise OpcheckError(f"{op!r:.80} is not an operator's name")


def add_waivers(path: Path, new: Sequence[Waiver]) -> None:
    """Add waivers to a file. They are appended as text where possible, so that its comments stay."""
    if not path.exists():
        write_atomically(path, _dump({"format": FORMAT if all(w.status for w in new) else 1, "waivers": new}))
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
    version = FORMAT if all(waiver.status for waiver in old) else 1
    write_atomically(path, _dump({"format": version, "waivers": [*old, *new]}))


def _dump(content: object) -> str:
    return yaml.safe_dump(msgspec.to_builtins(content), sort_keys=False, allow_unicode=True, width=120)
