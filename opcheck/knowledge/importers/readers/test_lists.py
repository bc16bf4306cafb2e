"""Reads the vendor's lists of PyTorch tests. A test's name is `<test>_<subject>_npu_<dtype>`."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec
from msgspec import Struct

from opcheck.core.errors import OpcheckError
from opcheck.core.files import MAX_JSON_BYTES, read_bytes

FAILURES = "skip_list.json"
DISABLED = "disabled_testcases.json"
SKIPPED = "running_skiped_testcases.json"
_TEST_NAME = re.compile(r"(test_\w+?)(?:_(?:train|eval)_mode)?_npu(?:_([a-z]\w*))?")
_QUOTED_TEST = re.compile(r'"(test/[^"]*)"')
_MANY_SUBJECTS = 10
T = TypeVar("T")
TestKey = tuple[str, str, str]  # the test, its subject and its dtype


class Excuse(NamedTuple):
    text: str
    line: int


class _Failures(Struct):
    skip_nodeids: list[str]


class _Listing(Struct):
    reason: str


@dataclass(frozen=True)
class TestLists:
    failed: dict[TestKey, int]  # with the line that says so
    skipped: set[TestKey]
    reasons: dict[tuple[str, str], list[Excuse]]  # by subject and dtype, from any test
    subjects: set[str]  # those that some generated test names

    @property
    def reason_count(self) -> int:
        """Return how many reasons were read."""
        return sum(map(len, self.reasons.values()))


def read_test_lists(folder: Path, subjects: Collection[str]) -> TestLists:
    """Return the tests of these subjects. The lists also hold other tests, which are left out."""
    failures, failure_lines = _read(folder / FAILURES, _Failures)
    disabled, disabled_lines = _read(folder / DISABLED, dict[str, _Listing])
    skipped = {key for test in _read(folder / SKIPPED, dict[str, _Listing])[0] if (key := split_name(test, subjects))}
    failed = {key: failure_lines.get(test, 1) for test in failures.skip_nodeids if (key := split_name(test, subjects))}
    reasons: dict[tuple[str, str], list[Excuse]] = {}
    for test, remark in disabled.items():
        if key := split_name(test, subjects):
            reasons.setdefault(key[1:], []).append(Excuse(remark.reason, disabled_lines.get(test, 1)))
    by_test: dict[str, set[str]] = {}
    for test, subject, _ in (*failed, *skipped, *filter(None, (split_name(test, subjects) for test in disabled))):
        by_test.setdefault(test, set()).add(subject)
    # A test of one function can happen to end in an operator's name, as `test_cholesky` does.
    named = {
        name for test, names in by_test.items() if len(names) >= _MANY_SUBJECTS and test != "test" for name in names
    }
    return TestLists(failed, skipped, reasons, named)


def split_name(test: str, subjects: Collection[str]) -> TestKey | None:
    """Return the test, the longest subject that its name ends in, and the dtype. Python references are left out."""
    found = _TEST_NAME.fullmatch(test.rpartition("::")[2])
    if not found or "__refs_" in found[1]:
        return None
    name = found[1]
    cuts = (index for index, letter in enumerate(name) if letter == "_" and name[index + 1 :] in subjects)
    return next(((name[:index], name[index + 1 :], found[2] or "") for index in cuts), None)


def _read(path: Path, schema: type[T]) -> tuple[T, dict[str, int]]:
    """Return a list's content, and the line of each test in it."""
    try:
        text = read_bytes(path, MAX_JSON_BYTES).decode("utf-8-sig")
        content = msgspec.json.decode(text, type=schema)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise OpcheckError(f"{path} is not a list of tests: {error}") from None
    return content, {
        test: index for index, line in enumerate(text.splitlines(), 1) for test in _QUOTED_TEST.findall(line)
    }
