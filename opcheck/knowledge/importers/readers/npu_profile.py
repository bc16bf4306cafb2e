"""Reads the facts that the emulated NPU is built from: its API's names, its autocast lists and its fused operators."""

import ast
import json
import re
from pathlib import Path
from typing import Any

from opcheck.core.files import MIB, read_bytes
from opcheck.knowledge.importers.readers import cpp, schemas
from opcheck.knowledge.importers.readers.meta_functions import FILE as META_FILE
from opcheck.knowledge.importers.readers.meta_functions import MetaFunctions

_POLICIES = {"lower_precision_fp": "lower", "promote": "widest"}  # every other one is float32
_BANNED = re.compile(r"&(\w+)_banned\b")
_AUTOCAST_RULE = re.compile(r"KERNEL_\w*PRIVATEUSEONE\(\s*(?:ADD_NS\()?(\w+)[^;]*?(\w+)\)\s*$", re.MULTILINE)
_PUBLIC_API = "test/torch_npu_schema.json"
_METHOD = re.compile(r"\.(sizes|scalar_type)\(\)$")


def _text(path: Path) -> str:
    return read_bytes(path, 8 * MIB).decode()


def api(pytorch: Path) -> dict[str, list[str]]:
    """Return torch_npu's public names."""
    names = {name for name in json.loads(_text(pytorch / _PUBLIC_API)) if name.startswith("torch_npu.")}
    for file in pytorch.glob("torch_npu/**/__init__.py"):  # the vendor's list lacks a few names that these export
        package = ".".join(file.parent.relative_to(pytorch).parts)
        if "._" not in package:
            names.update(f"{package}.{name}" for name in _exported(file))
    return {"names": sorted(names)}


def _exported(file: Path) -> set[str]:
    """Return the names in a module's `__all__`."""
    assignments = (node for node in ast.parse(_text(file)).body if isinstance(node, ast.Assign))
    lists = (node.value for node in assignments if ast.unparse(node.targets[0]) == "__all__")
    return {name for listed in lists for name in ast.literal_eval(listed)}


def autocast(pytorch: Path) -> dict[str, list[str]]:
    """Return the operators that the NPU's autocast casts, by what it casts them to, and those that it refuses."""
    source = cpp.without_comments(_text(pytorch / "torch_npu/csrc/aten/AutoCastOps.cpp"))
    lists = {"lower": set(), "float32": set(), "widest": set(), "banned": set(_BANNED.findall(source))}
    for name, policy in _AUTOCAST_RULE.findall(source):
        lists[_POLICIES.get(policy, "float32")].add(name)
    return {policy: sorted(names) for policy, names in lists.items()}


def fused(pytorch: Path, op_plugin: Path) -> dict[str, dict[str, Any]]:
    """Return each operator's schemas, and an expression for its results where they can be read."""
    operators: dict[str, dict[str, Any]] = {}
    functions = MetaFunctions(_text(op_plugin / META_FILE))
    entries = schemas.entries_in(op_plugin)
    for name, listed in json.loads(_text(pytorch / _PUBLIC_API)).items():  # torch_npu defines a few itself
        if name.startswith("func: ") and listed["signature"]:
            entries.append({"func": name.removeprefix("func: ") + listed["signature"]})
    for entry in entries:
        schema = " ".join(entry["func"].split())
        facts = operators.setdefault(name := schemas.name_in(schema), {"schemas": []})
        facts["schemas"].append(schema)
        reading = functions.read(name, schemas.parameters_in(schema))
        results = (reading and reading.results) or _generated(entry.get("gen_opapi", {}), schemas.parameters_in(schema))
        if results and len(facts["schemas"]) == 1:
            facts["results"] = results
    return dict(sorted(operators.items()))


def _generated(rules: dict[str, Any], parameters: list[str]) -> str:
    """Return the results of a kernel that is generated from its entry, if each is as large as an argument."""
    results = []
    for rule in rules.values():
        if isinstance(rule, dict) and "size" in rule:
            like, dtype = (_METHOD.sub("", str(rule.get(key))) for key in ("size", "dtype"))
            named = cpp.dtype_of(dtype)
            if like not in parameters or not (named or dtype in parameters):
                return ""
            results.append(f"tensor({like}.shape, {f'dtype({named!r})' if named else f'{dtype}.dtype'})")
    return ", ".join(results)
