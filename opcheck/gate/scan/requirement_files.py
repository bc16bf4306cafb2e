"""Finds the packages that need CUDA in a project's lists of requirements."""

import io
import json
import re
from pathlib import Path

from opcheck.core.trace import Line, Use
from opcheck.knowledge.uses import cuda_package

REQUIREMENT = "requirement"  # the `argument` of such a use
_LISTS = re.compile(r".*requirements?.*\.(txt|in)|requirements?/.*\.(txt|in)|.*/(environment|conda).*\.ya?ml", re.I)
_FIRST_NAME = re.compile(r"""[\s"'-]*(?:[\w-]+::)?([A-Za-z][\w.-]*)\s*(?:$|[\[<>=!~;@#,"'(])""")
_NAME_IN_ADDRESS = re.compile(r"(?:#egg=|/)([A-Za-z][\w.-]*?)(?:\.git\b|-\d[^/]*\.whl|@|\s*$)")
_QUOTED = re.compile(r"""["']([^"']+)["']""")
_REPOSITORIES = {"flash-attention": "flash_attn", "transformerengine": "transformer_engine"}
_OPTIONAL = re.compile(r"optional|extra|group|dev|test|doc", re.IGNORECASE)


def is_one(path: Path) -> bool:
    """Return whether a file lists requirements, by its name."""
    return path.name == "pyproject.toml" or _LISTS.fullmatch(f"{path.resolve().parent.name}/{path.name}") is not None


def uses_in(data: bytes, path: Path, name: str) -> list[Use]:
    """Return a use for each line that requires such a package. An optional requirement is a guarded use."""
    text = data.decode(json.detect_encoding(data), errors="replace")  # PowerShell saves `pip freeze` as UTF-16
    is_toml, table, uses = path.suffix == ".toml", "", []
    in_list = False
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        line = re.sub(r"(^|\s)#.*", "", line).strip()
        if is_toml and line.startswith("["):
            table = line
        elif is_toml:
            in_list = in_list or "dependenc" in f"{table} {line.partition('=')[0]}"
        items = [line] if not is_toml else _QUOTED.findall(line) * in_list + [line] * ("poetry" in table and in_list)
        optional = bool(_OPTIONAL.search(table if is_toml else path.stem))
        in_list = in_list and not re.search(r"]\s*$", line)
        for package in filter(None, map(_package_in, items)):
            uses.append(
                Use(kind="package", name=package, argument=REQUIREMENT, user=Line(name, number), guarded=optional)
            )
    return uses


def _package_in(requirement: str) -> str | None:
    found = _FIRST_NAME.match(requirement) or ("://" in requirement and _NAME_IN_ADDRESS.search(requirement))
    return cuda_package(_REPOSITORIES.get(found[1].lower(), found[1])) if found else None
