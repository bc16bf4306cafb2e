"""The targets that ship with opcheck, and loading by name or path."""

import functools
import re
from collections.abc import Iterable
from pathlib import Path

import msgspec
from msgspec.structs import replace

from opcheck.core.errors import OpcheckError, unknown_name
from opcheck.core.files import shipped
from opcheck.core.report import Report, Target, read_report, with_distinct_names
from opcheck.core.shards import join_shards

# Order matters: a plain "910B" is a first-generation chip, and "910B1" is an A2.
_FAMILIES = (
    (r"910_?93\w*|910c", "atlas-a3"),
    (r"950\w*|910_?95\w*", "ascend-950"),
    (r"910b[1-4][\w-]*", "atlas-a2"),
    (r"910(premium|pro)?[ab]?", "ascend-910"),
    (r"310p\d?", "ascend-310p"),
)
_NICKNAMES = {"npu": "atlas-a2", "a2": "atlas-a2", "a3": "atlas-a3"}


def chip_family(chip: str) -> str | None:
    """The bundled name for a chip's own, such as atlas-a2 for Ascend910B3."""
    model = re.sub(r"^ascend[ _-]?", "", chip.strip().lower())
    return next((family for pattern, family in _FAMILIES if re.fullmatch(pattern, model)), None)


def bundled_name(spelling: str) -> str:
    name = chip_family(spelling) or re.sub(r"[ _]", "-", spelling)
    return _NICKNAMES.get(name, name)


def bundled_files() -> dict[str, list[Path]]:
    """Each bundled name's files, `NAME@RELEASE[.measured].json`: measured ones first, then the newest release."""
    files: dict[str, list[Path]] = {}
    for path in sorted(shipped("reports/targets").glob("*@*.json"), key=_preference, reverse=True):
        files.setdefault(path.name.partition("@")[0], []).append(path)
    return dict(sorted(files.items()))


def file_name(target: Target) -> str:
    release = target.release.rpartition(" ")[2].partition("+")[0]
    return f"{target.name}@{release}{'.measured' if target.evidence == 'measured' else ''}.json"


def _preference(path: Path) -> tuple[bool, list[int]]:
    return path.stem.endswith(".measured"), [int(number) for number in re.findall(r"\d+", _release(path))]


def _release(path: Path) -> str:
    return path.stem.partition("@")[2].removesuffix(".measured")


def find_bundled(spelling: str) -> Target | None:
    name, _, release = spelling.strip().lower().partition("@")
    name = bundled_name(name)
    files = bundled_files().get(name)
    if not files:
        return None
    if release:
        matching = [path for path in files if f"{_release(path)}.".startswith(f"{release}.")]
        if not matching:
            raise OpcheckError(f"{name} has no bundled release {release!r}; it has {', '.join(map(_release, files))}")
        files = matching
    return replace(_read(files[0]), name=f"{name}@{_release(files[0])}" if release else name, origin="bundled")


@functools.cache
def _read(path: Path) -> Target:
    return msgspec.json.decode(path.read_bytes(), type=Report).targets[0]


def load_targets(sources: Iterable[str | Path]) -> Report:
    """Reports and bundled targets side by side, with shards joined."""
    targets: list[Target] = []
    for source in dict.fromkeys(sources):
        path = Path(source)
        if isinstance(source, str) and not path.is_file() and (bundled := find_bundled(source)):
            targets.append(bundled)
        elif path.exists() or path.suffix == ".json" or len(path.parts) > 1:
            targets += read_report(path).targets
        else:
            raise unknown_name("target or report", str(source), [*bundled_files(), "npu"])
    if not targets:
        raise OpcheckError("name at least one report or bundled target")
    return Report(targets=with_distinct_names(join_shards(targets)))
