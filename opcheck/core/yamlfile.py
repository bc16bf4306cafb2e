"""YAML as people type it: bounded, never evaluated, and with every fault reported at once."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import yaml

from opcheck.core.errors import OpcheckError, faulty_file, unknown_name
from opcheck.core.files import MIB, read_bytes
from opcheck.core.text import split_commas

MAX_BYTES = MIB
MAX_VALUES = 100_000  # with aliases expanded
MAX_DEPTH = 32


class _Loader(yaml.SafeLoader):
    """The safe loader, which here also reads 1e-3 as a number."""


_Loader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[-+]?\d+\.?\d*[eE][-+]?\d+$"), "-+0123456789")


class YamlFile:
    """A file's content, and the faults found in it so far."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.faults: list[str] = []
        data = read_bytes(path, MAX_BYTES)
        try:
            self._survey(yaml.parse(data, _Loader))
            self.content: Any = yaml.load(data, _Loader)
        except yaml.MarkedYAMLError as error:
            where = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
            hint = " (put a name that starts with * in quotes)" if "alias" in str(error) else ""
            hint += " (it holds a no-break space, which is no space to YAML)" if "\xa0".encode() in data else ""
            raise OpcheckError(f"{path}: {where}not valid YAML: {error.problem}{hint}") from None
        except (yaml.YAMLError, ValueError) as error:
            raise OpcheckError(f"{path}: not valid YAML in UTF-8: {str(error).splitlines()[0]}") from None
        except (LookupError, AttributeError):  # PyYAML raises these for a value such as `!!bool x`
            raise OpcheckError(f"{path}: not valid YAML: a value does not fit its !!tag") from None

    def _survey(self, events: Iterator[yaml.Event]) -> None:
        """Check the limits before anything is built. Also find repeated keys, which the loader would drop."""
        total = 0
        anchors: dict[str | None, tuple[int, int]] = {}  # the size and the depth of each anchored value
        opened: list[_Collection] = []
        for event in events:
            depth = 0
            if isinstance(event, yaml.NodeEvent) and opened:
                self.faults += opened[-1].add(event)
            if isinstance(event, yaml.CollectionStartEvent):
                opened.append(_Collection(event, total))
                anchors[event.anchor] = (MAX_VALUES, 0)  # an alias inside its own anchor never ends
                total += 1
            elif isinstance(event, yaml.CollectionEndEvent):
                closed = opened.pop()
                depth = closed.depth + 1
                anchors[closed.anchor] = (total - closed.start, depth)
            elif isinstance(event, yaml.AliasEvent):
                size, depth = anchors.get(event.anchor, (1, 0))
                total += size
            elif isinstance(event, yaml.ScalarEvent):
                total += 1
            if opened:
                opened[-1].depth = max(opened[-1].depth, depth)
            if total > MAX_VALUES:
                raise OpcheckError(f"{self.path} is over the limit of {MAX_VALUES:,} values, with aliases expanded")
            if len(opened) + depth > MAX_DEPTH:
                raise OpcheckError(f"{self.path} is nested deeper than the limit of {MAX_DEPTH} levels")

    @contextmanager
    def checking(self, where: str) -> Iterator[None]:
        """Return a context in which an error is kept as a fault of the file, so that reading goes on."""
        try:
            yield
        except (OpcheckError, msgspec.ValidationError) as error:
            self.faults += [f"{where}: {line}" if where else line for line in str(error).splitlines()]

    def keys(self, value: object, known: tuple[str, ...], where: str, also: Mapping[str, str] = {}) -> dict[str, Any]:
        """Return a mapping under its proper keys. A key may be typed in any letter case, singular or plural."""
        spellings = {spelling: key for key in known for spelling in (key + "s", key.removesuffix("s"), key)} | {**also}
        found: dict[str, Any] = {}
        with self.checking(where):
            if not isinstance(value, dict):
                raise OpcheckError(f"expected keys such as {known[0]}: and {known[1]}:, not {value!r:.60}")
            for typed, item in value.items():
                with self.checking(where):
                    key = spellings.get(str(typed).strip().lower())
                    if key is None:
                        raise unknown_name("key", str(typed), known)
                    if key in found:
                        raise OpcheckError(f"the key {key!r} is repeated, as {typed!r}")
                    found[key] = item
        return found

    def names(
        self, value: object, where: str, parse: Callable[[list[str]], tuple[str, ...]] = tuple
    ) -> tuple[str, ...]:
        """Return a list of names. It may be typed as a list, as one name, or as names with commas."""
        found: list[str] = []
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, str):
                for name in split_commas([item]):
                    with self.checking(where):
                        found += parse([name])
            elif item is not None:
                self.faults.append(f"{where}: expected a name, not {item!r:.60}")
        return tuple(dict.fromkeys(found))

    def finish(self) -> None:
        if self.faults:
            raise faulty_file(self.path, self.faults)


class _Collection:
    def __init__(self, event: yaml.CollectionStartEvent, start: int) -> None:
        self.anchor = event.anchor
        self.start = start
        self.depth = 0
        self._is_mapping = isinstance(event, yaml.MappingStartEvent)
        self._children = 0
        self._lines: dict[str, int] = {}

    def add(self, event: yaml.NodeEvent) -> list[str]:
        self._children += 1
        if not (self._is_mapping and self._children % 2 and isinstance(event, yaml.ScalarEvent) and event.start_mark):
            return []
        line = event.start_mark.line + 1
        first = self._lines.get(event.value)
        self._lines.setdefault(event.value, line)
        if not first:
            return []
        return [f"line {line}: the key {event.value!r} is repeated (first on line {first})"]
