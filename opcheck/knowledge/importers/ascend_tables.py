"""Huawei's API support tables, for every release. Give a checkout of Ascend/pytorch, or a folder of tables in it."""

import functools
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import msgspec
import yaml
from msgspec import Struct
from msgspec.structs import replace

from opcheck.core.dtypes import in_table_order
from opcheck.core.errors import OpcheckError
from opcheck.core.names import api_names, bundled_catalogue, operator_name
from opcheck.core.status import Status
from opcheck.core.text import some_of, version_key
from opcheck.knowledge.claims import CellClaim, Kind, Phase
from opcheck.knowledge.conditions import Condition
from opcheck.knowledge.importers import ImportInputs
from opcheck.knowledge.importers.readers.support_pages import CHIPS, TableEntry, read_pages
from opcheck.knowledge.importers.readers.version_table import FILE_NAME, read_version_table
from opcheck.knowledge.sources import Header, Source

_TABLES = "docs/zh/api/native_api"
_RELEASE_FOLDER = re.compile(r"pytorch_(\d+)-(\d+)-(\d+)")
_FUNCTIONAL = re.compile(r"nn\.functional\.\w+")


class _Wording(Struct, frozen=True, forbid_unknown_fields=True):
    """Our English for the vendor's sentences that hold `sign`. With no `says`, they state no limit."""

    sign: str
    says: str = ""
    phase: Phase = "forward"
    when: tuple[Condition, ...] = ()
    status: Status | None = None
    fix: str = ""


def read(given: ImportInputs) -> Source:
    """Return the ticks, lists of dtypes and limits of every release as claims."""
    root = given.only_path(f"a checkout of Ascend/pytorch, or {_TABLES} in it")
    folders = release_folders(root)
    with given.surveyor() as ask:
        computing = set(ask("survey_dispatch")["computing"])
    counts: Counter[str] = Counter()
    # For each claim, the line that makes it in each release, for each chip.
    found: dict[CellClaim, dict[str, dict[str, int]]] = {}
    for release, folder in folders.items():
        pages = read_pages(folder)
        counts[f"APIs in {release}"] = len(pages.entries)
        unread = list(pages.unread)
        others = []
        for entry in pages.entries:
            if not (subject := _subject(entry.api, computing)):
                others.append(entry.api)
                continue
            unread += [
                f"{entry.place}: no English for: {note.text[:80]}" for note in entry.notes if not _wording(note.text)
            ]
            for chip in entry.ticks:
                for claim in _claims(entry, subject, chip):
                    found.setdefault(claim, {}).setdefault(chip, {}).setdefault(release, entry.line)
        counts["entries that are not operators"] += len(others)
        given.note(f"in {folder.name}, these are not operators: {some_of(others, 10_000 if given.verbose else 6)}")
        counts["lines that could not be read"] += len(unread)
        for line in unread:
            given.note(f"  {folder.name}/{line}")
    if not found:
        raise OpcheckError(f"{root} holds no support tables")
    header = Header(
        name="ascend-tables",
        credit="Derived from Huawei's API support tables in Ascend/pytorch (CC BY 4.0), with changes.",
        url=f"https://github.com/Ascend/pytorch/blob/{given.revision}/{_TABLES}/pytorch_{{folder}}/",
        chips=(*sorted(CHIPS.values()),),
        releases=(*folders,),
        cann=_cann_versions(root, list(folders)),
        says={
            Kind.LISTED: "the vendor lists {api} for {dtypes}",
            Kind.TICKED: "the vendor ticks {api}, with no list of dtypes",
            Kind.CROSSED: "the vendor's table has a cross for {api}",
            Kind.EXCLUDED: "the vendor excludes {dtypes} for {api}",
        },
        counts=dict(counts),
    )
    return Source(header, tuple(merged for claim, lines in found.items() for merged in _merged(claim, lines, header)))


def release_folders(root: Path) -> dict[str, Path]:
    """Return each release's folder of tables, from the oldest release to the newest."""
    candidates = [root.resolve(), *root.glob("pytorch_*"), *root.glob(f"{_TABLES}/pytorch_*")]
    folders = {".".join(match.groups()): path for path in candidates if (match := _RELEASE_FOLDER.fullmatch(path.name))}
    return {release: folders[release] for release in sorted(folders, key=version_key)} or {"": root}


def folder_for(root: Path, release: str) -> Path:
    """Return the folder of tables for a wheel's release."""
    folders = release_folders(root)
    if folder := folders.get(".".join(map(str, version_key(release)[:3]))) or folders.get(""):
        return folder
    raise OpcheckError(f"the tables in {root} are not for the wheel's release, {release}")


def _subject(api: str, computing: set[str]) -> str | None:
    """Return the row that an entry is about, or None if it is not about an operator."""
    name = operator_name(api).removeprefix("cuda.")
    is_operator = bundled_catalogue().canonical(api) or name in computing or _FUNCTIONAL.fullmatch(name)
    return name if is_operator or name in api_names() else None


def _claims(entry: TableEntry, subject: str, chip: str) -> Iterator[CellClaim]:
    about = CellClaim(subject, Kind.TICKED, entry.api, url=f"{entry.file}?plain=1#L{{line}}")
    lists = {mode: dtypes for (listed_for, mode), dtypes in entry.only.items() if listed_for == chip}
    if not entry.ticks[chip] or not lists:
        yield about if entry.ticks[chip] else replace(about, kind=Kind.CROSSED)
    else:
        for mode, dtypes in lists.items():
            variants = bundled_catalogue().variants.get(subject, []) if mode else []
            rows = [row for row in variants if row.endswith(".constant") == (mode == "constant")] or [subject]
            listed = replace(about, kind=Kind.LISTED, dtypes=(*in_table_order(dtypes),), argument=entry.argument)
            yield from (replace(listed, subject=row) for row in rows)
    if chip in entry.never:
        yield replace(about, kind=Kind.EXCLUDED, dtypes=(*in_table_order(entry.never[chip]),))
    for note in entry.notes:
        if chip in note.chips and (wording := _wording(note.text)) and wording.says:
            fields = {name: getattr(wording, name) for name in ("says", "phase", "when", "status", "fix")}
            yield replace(about, kind=Kind.LIMIT, **fields)


def _merged(claim: CellClaim, lines: dict[str, dict[str, int]], header: Header) -> Iterator[CellClaim]:
    """Yield one claim for all the chips that have it in the same releases."""
    alike: dict[tuple[tuple[str, int], ...], list[str]] = {}
    for chip in sorted(lines):
        alike.setdefault(tuple(lines[chip].items()), []).append(chip)
    for places, chips in alike.items():
        releases, numbers = zip(*places, strict=True)
        yield replace(
            claim,
            chips=() if (*chips,) == header.chips else (*chips,),
            releases=() if releases == header.releases else releases,
            lines=numbers,
        )


@functools.cache
def wordings() -> list[_Wording]:
    """Return our English for the vendor's sentences."""
    path = Path(__file__).with_name("ascend_tables_wording.yaml")
    return msgspec.convert(yaml.safe_load(path.read_bytes()), list[_Wording])


def _wording(sentence: str) -> _Wording | None:
    return next((wording for wording in wordings() if wording.sign in sentence), None)


def _cann_versions(root: Path, releases: list[str]) -> dict[str, str]:
    """Return the CANN that goes with each release and its later builds, from the checkout's table of versions."""
    folders = (root.resolve(), *root.resolve().parents[:5])
    table = next((path for folder in folders if (path := folder / FILE_NAME).is_file()), None)
    if not table:
        return {}
    rows = sorted(read_version_table(table).combinations, key=lambda row: version_key(row.torch_npu))
    choices: dict[str, list[str]] = {release: [] for release in releases}
    for row in rows:
        release, is_later, build = row.torch_npu.partition(".post")
        choices.get(release, []).append(row.cann + (f" with post{build}" if is_later else ""))
    return {release: " or ".join(canns) or "unknown" for release, canns in choices.items()}
