"""Reads a project's lists of requirements: what each requires, on which line, and whether it is optional."""

import ast
import configparser
import contextlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import msgspec
import yaml
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from opcheck.core.errors import OpcheckError

PACKAGING_FILES = ("pyproject.toml", "setup.cfg", "setup.py")
_LISTS = re.compile(r".*requirements?.*\.(txt|in)|requirements?/.*\.(txt|in)|.*/(environment|conda).*\.ya?ml", re.I)
_COMMENT_OR_OPTION = re.compile(r"(^|\s)#.*|\s--.*|\\$")
_FIRST_NAME = re.compile(r"""[\s"']*([A-Za-z][\w.-]*)\s*(?:$|[\[<>=!~;@#,"'(])""")
_NAME_IN_ADDRESS = re.compile(r"(?:#egg=|/)([A-Za-z][\w.-]*?)(?:\.git\b|-\d[^/]*\.whl|@|\s*$)")
_OF_CONDA = re.compile(r"(?:[\w-]+::)?([\w.-]+)\s*(?:=?=\s*([0-9][\w.]*?)\.?\*?(?:=.*)?|([<>!~].*))?")
_OF_POETRY = re.compile(r"([\^~]?)\s*([0-9][\w.*+]*)")
_OTHER_NAMES = {"flash-attention": "flash-attn", "transformerengine": "transformer-engine", "pytorch": "torch"}
_SETUP_LISTS = ("install_requires", "setup_requires", "extras_require")


class Required(NamedTuple):
    name: str  # in pip's normal form
    versions: str
    marker: str
    line: int
    extra: str = ""  # the extra or the group that it is optional in


def is_requirements_file(path: str) -> bool:
    """Return whether a file lists requirements, by its absolute path."""
    folder, name = os.path.split(path)
    return name in PACKAGING_FILES or _LISTS.fullmatch(f"{os.path.basename(folder)}/{name}") is not None


def required_by(data: bytes, suffix: str) -> list[Required]:
    """Return the requirements in a file that is not Python."""
    text = data.decode(json.detect_encoding(data), errors="replace")  # PowerShell saves `pip freeze` as UTF-16
    lines = text.splitlines()
    try:
        if suffix in (".toml", ".cfg"):
            return list(_with_line_numbers(_in_pyproject(text) if suffix == ".toml" else _in_setup_cfg(text), lines))
        return list(_in_conda_file(text) if suffix in (".yml", ".yaml") else among(enumerate(lines, 1)))
    except (msgspec.DecodeError, configparser.Error, yaml.YAMLError) as error:
        raise OpcheckError(" ".join(str(error).split())) from None


def among(requirements: Iterable[tuple[int, str]], extra: str = "") -> Iterator[Required]:
    """Yield the requirements among these texts, each of which is given with its line."""
    for line, whole in requirements:
        text = _COMMENT_OR_OPTION.sub("", whole).strip().strip("'\"" if whole.lstrip()[:1] in "'\"" else "")
        try:
            found = Requirement(text)
            yield Required(_usual_name(found.name), str(found.specifier), str(found.marker or ""), line, extra)
        except InvalidRequirement:
            if named := _FIRST_NAME.match(text) or ("://" in text and _NAME_IN_ADDRESS.search(text)):
                yield Required(_usual_name(named[1]), "", "", line, extra)


def required_by_setup(tree: ast.Module) -> Iterator[Required]:
    """Yield what a setup.py requires, also through a variable. Of one that it lists twice, no version counts."""
    values: dict[str, list[ast.AST]] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign) and node.value:
            for target in getattr(node, "targets", None) or [node.target]:  # type: ignore[union-attr]
                name = target.value if isinstance(target, ast.Subscript) else target
                values.setdefault(ast.unparse(name), []).append(node.value)
    for given in (node for node in ast.walk(tree) if isinstance(node, ast.keyword)):
        if given.arg in _SETUP_LISTS:
            found = list(
                among(_strings_in(given.value, dict(values)), "extra" if given.arg == "extras_require" else "")
            )
            names = [requirement.name for requirement in found]
            yield from (
                requirement._replace(versions="") if names.count(requirement.name) > 1 else requirement
                for requirement in found
            )
        elif given.arg == "python_requires":
            yield from among((line, f"python{text}") for line, text in _strings_in(given.value, {}))


def _strings_in(node: ast.AST, values: dict[str, list[ast.AST]]) -> Iterator[tuple[int, str]]:
    """Yield the strings that a list is written with. One that is only looked up in a table gives just its key."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.lineno, node.value
    elif isinstance(node, ast.Name):
        yield from (found for value in values.pop(node.id, ()) for found in _strings_in(value, values))
    else:
        inner = [node.slice] if isinstance(node, ast.Subscript) else getattr(node, "values", ast.iter_child_nodes(node))
        yield from (found for child in inner for found in _strings_in(child, values))


def _usual_name(name: str) -> str:
    return _OTHER_NAMES.get(canonicalize_name(name), canonicalize_name(name))


class _Entry(NamedTuple):
    requirement: str
    written: str  # a regular expression for its line
    extra: str = ""


def _with_line_numbers(entries: Iterable[_Entry], lines: list[str]) -> Iterator[Required]:
    """The parsers keep no lines, so each entry gets the first one that has its text and has not had that text yet."""
    taken: set[tuple[int, str]] = set()
    for requirement, written, extra in entries:
        numbers = [number for number, line in enumerate(lines, 1) if re.match(rf"[^#]*?{written}", line)]
        line = next((number for number in numbers if (number, written) not in taken), numbers[0] if numbers else 1)
        taken.add((line, written))
        yield from among([(line, requirement)], extra)


def _table(content: Any, *keys: str) -> dict[str, Any]:
    for key in keys:
        content = content.get(key) if isinstance(content, dict) else None
    return content if isinstance(content, dict) else {}


def _in_pyproject(text: str) -> Iterator[_Entry]:
    content = msgspec.toml.decode(text)
    project = _table(content, "project")
    poetry = _table(content, "tool", "poetry")
    if isinstance(python := project.get("requires-python"), str):
        yield _Entry(f"python{python}", "requires-python")
    extras = {**_table(project, "optional-dependencies"), **_table(content, "dependency-groups")}
    for extra, items in {"": project.get("dependencies"), **extras}.items():
        if isinstance(items, list):
            for item in items:
                if isinstance(item, str):
                    yield _Entry(item, f"""["']{re.escape(item.partition('"')[0])}(["'\\\\])""", extra)
    for extra, group in {"": poetry, **_table(poetry, "group")}.items():
        for name, wanted in _table(group, "dependencies").items():
            is_optional = isinstance(wanted, dict) and wanted.get("optional")
            versions = _as_pip_specifier(wanted.get("version") if isinstance(wanted, dict) else wanted)
            yield _Entry(
                name + versions, rf"""(?<![\w-]){re.escape(name)}["']?\s*=""", "extra" if is_optional else extra
            )


def _as_pip_specifier(versions: Any) -> str:
    """Return the specifier for Poetry's `^2.1`, `~2.1` or `2.1.0`."""
    if not isinstance(versions, str) or not (found := _OF_POETRY.fullmatch(versions.strip())):
        if isinstance(versions, str) and versions.strip() != "*":
            return versions
        return ""
    if not found[1]:
        return f"=={found[2]}"
    parts = found[2].split(".")
    return f">={found[2]},=={'.'.join(parts[: 1 if found[1] == '^' and parts[0] != '0' else 2])}.*"


def _in_setup_cfg(text: str) -> Iterator[_Entry]:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.read_string(text)
    if python := parser.get("options", "python_requires", fallback=""):
        yield _Entry(f"python{python}", "python_requires")
    lists = {"": parser.get("options", "install_requires", fallback="")}
    with contextlib.suppress(configparser.NoSectionError):
        lists |= dict(parser.items("options.extras_require"))
    for extra, items in lists.items():
        for item in filter(None, map(str.strip, items.splitlines() if "\n" in items else items.split(";"))):
            yield _Entry(item, rf"(?<![\w-]){re.escape(item)}\s*(;|$)", extra)


def _in_conda_file(text: str) -> Iterator[Required]:
    root = yaml.compose(text, yaml.SafeLoader)
    for item in _listed_under(root, "dependencies"):
        if isinstance(item, yaml.ScalarNode) and (found := _OF_CONDA.fullmatch(item.value.strip())):
            versions = f"=={found[2]}.*" if found[2] else found[3] or ""
            yield from among([(item.start_mark.line + 1, found[1] + versions)])
        for_pip = (entry for entry in _listed_under(item, "pip") if isinstance(entry, yaml.ScalarNode))
        yield from among((entry.start_mark.line + 1, entry.value) for entry in for_pip)


def _listed_under(node: Any, key: str) -> list[Any]:
    lists = (value for name, value in node.value if name.value == key) if isinstance(node, yaml.MappingNode) else ()
    return [item for listed in lists if isinstance(listed, yaml.SequenceNode) for item in listed.value]
