"""Tells a project's core from the files around it, by their paths."""

import re
from pathlib import PurePosixPath

from opcheck.core.trace import Area

AREAS: tuple[Area, ...] = ("core", "optional", "examples", "tests", "docs")  # the most urgent first
_FOLDERS: dict[Area, re.Pattern[str]] = {
    "tests": re.compile(r"(\w+[_-])?tests?|tests?[_-]\w+|unittests?|testing|ci"),
    "docs": re.compile(r"docs?|docs?[_-]\w+|documentation"),
    "examples": re.compile(r"examples?|samples|demos?|tutorials?|notebooks|benchmarks?|tools|scripts|recipes?|docker"),
    "optional": re.compile(r"contrib|experimental|extras?|legacy|deprecated|third_?party|3rd_?party|research\w*"),
}
_TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py|conftest\.py")


def area_of(path: str) -> Area:
    """Return the part of a project that a file belongs to. The path counts from the top of the project."""
    *folders, name = PurePosixPath(path.lower()).parts or ("",)
    named = (area for folder in folders for area, names in _FOLDERS.items() if names.fullmatch(folder))
    return "tests" if _TEST_FILE.fullmatch(name) else next(named, "core")
