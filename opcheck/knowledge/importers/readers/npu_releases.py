"""Reads what differs between releases of torch_npu: what transfer_to_npu changes, and what torch.npu has."""

import ast
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from opcheck.core.text import version_key
from opcheck.knowledge.importers.readers.wheels import Wheel, open_wheel

_TRANSFER = "torch_npu/contrib/transfer_to_npu.py"
_VARIABLE = re.compile(r"""getenv\(["'](TORCH_TRANSFER_TO_NPU|TORCH_NPU_DEVICE_CAPABILITY)""")
_READ_VARIABLES = ("__init__.py", "npu/__init__.py", "_init/core/optional_features.py")
_TAKES_AN_INDEX = 'torch.device("npu", device)'


def releases(paths: Sequence[Path]) -> dict[str, Any]:
    """Return the releases, and for each sort of fact, each name with the releases that lack it."""
    wheels = sorted(map(open_wheel, paths), key=lambda wheel: version_key(wheel.release))
    facts = {wheel.release: _facts(wheel) for wheel in wheels}
    content: dict[str, Any] = {"releases": list(facts)}
    for sort in next(iter(facts.values())):
        names = sorted(set().union(*(release_facts[sort] for release_facts in facts.values())))
        content[sort] = {name: " ".join(key for key in facts if name not in facts[key][sort]) for name in names}
    return content


def _facts(wheel: Wheel) -> dict[str, set[str]]:
    libraries = json.loads(wheel.text("torch_npu/contrib/apis_config.json") or "{}")
    settings = "".join(wheel.text(f"torch_npu/{file}") for file in _READ_VARIABLES)
    return {
        "transfer changes": set(_changed(wheel)),
        "transfer hides CUDA from": {name for library in libraries.values() for name in library["apis"]},
        "members of torch.npu": {name for name in _members(wheel, "npu/__init__") if not name.startswith("__")},
        "variables": set(_VARIABLE.findall(settings)),
        "takes only an index": {"torch.nn.Module.npu"}
        if _TAKES_AN_INDEX in wheel.text("torch_npu/utils/_module.py")
        else set(),
    }


def _changed(wheel: Wheel) -> Iterator[str]:
    """Yield the names in torch that transfer_to_npu wraps, assigns to, or fills from a module of torch_npu."""
    tree = ast.parse(wheel.text(_TRANSFER))
    lists = {ast.unparse(node.targets[0]): node.value for node in tree.body if isinstance(node, ast.Assign)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign) and (name := ast.unparse(node.targets[0])).startswith("torch."):
            yield name
        elif isinstance(node, ast.Call) and ast.unparse(node.func) == "_device_wrapper":
            owner, listed = node.args
            names = ast.literal_eval(lists.get(ast.unparse(listed), listed))
            yield from (f"{ast.unparse(owner)}.{name}" for name in names if ast.unparse(owner).startswith("torch"))
        elif isinstance(node, ast.List) and len(node.elts) == 2 and ast.unparse(node.elts[1]).startswith("torch_npu."):
            name = ast.literal_eval(node.elts[0])
            module = ast.unparse(node.elts[1]).removeprefix("torch_npu.")
            exported = _exported(_module(wheel, module.replace(".", "/")))
            yield from (f"torch.{name}.{member}" for member in exported) if exported else [f"torch.{name}"]


def _module(wheel: Wheel, path: str) -> ast.Module:
    return ast.parse(wheel.text(f"torch_npu/{path}.py") or wheel.text(f"torch_npu/{path}/__init__.py"))


def _exported(module: ast.Module) -> list[str]:
    assignments = (node for node in module.body if isinstance(node, ast.Assign))
    return next((ast.literal_eval(node.value) for node in assignments if ast.unparse(node.targets[0]) == "__all__"), [])


def _members(wheel: Wheel, path: str) -> Iterator[str]:
    """Yield what a module defines, and what it takes from the modules beside it."""
    module = _module(wheel, path)
    yield from _exported(module)
    for node in module.body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            yield ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target)
        elif isinstance(node, ast.ImportFrom) and node.level == 1:
            other = f"{path.rpartition('/')[0]}/{node.module}"
            for alias in node.names:
                if alias.name == "*":
                    yield from _exported(_module(wheel, other)) or _members(wheel, other)
                else:
                    yield alias.asname or alias.name
