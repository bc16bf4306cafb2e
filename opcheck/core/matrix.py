"""Matrices: a declared grid of operators, dtypes and devices, and the user's own cases."""

import functools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from opcheck.core.cases import MAX_ELEMENTS, Case, argument_faults, check_callable, elements
from opcheck.core.device_names import parse_devices
from opcheck.core.dtypes import DTYPES, parse_dtypes
from opcheck.core.errors import OpcheckError, faulty_file, unknown_name
from opcheck.core.files import check_format, shipped
from opcheck.core.names import DATA, Catalogue, bundled_catalogue
from opcheck.core.yamlfile import YamlFile

FORMAT = 1
Declared = dict[str, list[Case]]


class Matrix(Struct, frozen=True):
    """A grid to probe. If `dtypes` or `devices` is empty, the default is used."""

    ops: tuple[str, ...] = ()
    dtypes: tuple[str, ...] = ()
    devices: tuple[str, ...] = ()
    declared: Declared = {}
    path: str = ""  # the file that `ops` came from

    def overridden(self, ops: Sequence[str] = (), dtypes: Sequence[str] = (), devices: Sequence[str] = ()) -> "Matrix":
        """Return the matrix with each list replaced by the one given, unless that is empty."""
        return Matrix(
            tuple(ops) or self.ops,
            parse_dtypes(dtypes) or self.dtypes,
            parse_devices(devices) or self.devices,
            self.declared,
            "" if ops else self.path,
        )

    def select(self, catalogue: Catalogue) -> list[str]:
        """Return the operators that the matrix names."""
        try:
            return catalogue.with_rows(self.declared).select(self.ops)
        except OpcheckError as error:
            raise (faulty_file(self.path, [str(error)]) if self.path else error) from None


def shipped_matrices() -> dict[str, Path]:
    """Return the file of each matrix that ships with opcheck, by its name."""
    return {path.stem: path for path in sorted(shipped("matrices").glob("*.yaml"))}


def load_matrix(name_or_path: str | Path) -> Matrix:
    """Return a shipped matrix or the one in a file. Raise one error for all its faults."""
    path = Path(name_or_path)
    if not path.is_file() and not path.suffix and len(path.parts) == 1:
        if path.name.lower() not in shipped_matrices():
            raise unknown_name("matrix", path.name, shipped_matrices())
        path = shipped_matrices()[path.name.lower()]
    file = YamlFile(path)
    if file.content is None:
        raise OpcheckError(f"{path} is empty: a matrix needs ops")
    known = ("ops", "dtypes", "devices", "declare", "name", "description", "format")
    keys = file.keys(file.content, known, "", also={"operators": "ops", "operator": "ops"})
    check_format(path, keys.get("format", FORMAT), FORMAT)
    declared = _declared(file, keys.get("declare") or {})
    matrix = Matrix(
        file.names(keys.get("ops"), "ops") or tuple(declared),
        file.names(keys.get("dtypes"), "dtypes", parse_dtypes),
        file.names(keys.get("devices"), "devices", parse_devices),
        declared,
        str(path),
    )
    file.faults += [f"{key} is empty" for key in ("dtypes", "devices") if key in keys and not keys[key]]
    if not matrix.ops and isinstance(file.content, dict):
        file.faults.append("it names no ops")
    if file.faults:  # a sound file's operators are left to the installed torch, which may know more of them
        with file.checking("ops"):
            bundled_catalogue().with_rows(declared).select(matrix.ops)
    file.finish()
    return matrix


def _declared(file: YamlFile, content: object) -> Declared:
    if not isinstance(content, dict):
        file.faults.append("declare: expected a mapping from each operator's name to its cases")
        return {}
    declared: Declared = {}
    for name, entry in content.items():
        where = f"declare.{name}"
        if not re.fullmatch(r"[A-Za-z_][\w.:-]{0,99}", str(name)):
            file.faults.append(f"{where}: a name has letters, digits and _ . : - only, up to 100")
        keys = file.keys({"cases": entry} if isinstance(entry, list) else entry, ("call", "cases", "compare"), where)
        cases = keys.pop("cases", None)
        if not cases:
            file.faults.append(f"{where}: it has no cases")
        if isinstance(cases, list):
            listed = cases
        elif cases:
            listed = [cases]
        else:
            listed = []
        built = (
            _case(file, {"call": name, **keys}, case, f"{where}.cases[{index}]") for index, case in enumerate(listed)
        )
        declared[str(name)] = [case for case in built if case]
    return declared


def _case(file: YamlFile, defaults: dict[str, Any], content: object, where: str) -> Case | None:
    keys = defaults | file.keys(content, ("args", "kwargs", "call", "compare"), where)
    if not isinstance(keys.get("args", []), list):
        keys["args"] = [keys["args"]]
    with file.checking(where):
        case = msgspec.convert(keys, Case)
        faults = argument_faults(case)
        file.faults += [f"{where}: {fault}" for fault in faults]
        if not faults and elements(case) > MAX_ELEMENTS:
            file.faults.append(f"{where}: its tensors are over the limit of {MAX_ELEMENTS:,} elements")
        check_callable(case.call)
        return case
    return None


@functools.cache
def built_in_cases() -> Declared:
    """Return the declared cases of the basics and the casts, which need no OpInfo."""
    casts = {
        f"to.{dtype}": [
            Case("Tensor.to", [{"tensor": shape, "low": 1, "high": 9, "transposed": len(shape) > 1}, {"dtype": dtype}])
            for shape in ([7], [3, 5])
        ]
        for dtype in DTYPES
    }
    return load_matrix(DATA / "basics.yaml").declared | casts
