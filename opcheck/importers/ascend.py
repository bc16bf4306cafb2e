"""Documented Ascend targets. Corrections outrank the kernel list, which outranks the vendor's tables."""

import re
from collections.abc import Callable
from pathlib import Path

from opcheck.core.errors import OpcheckError
from opcheck.core.names import Catalogue, bundled_catalogue, operator_name
from opcheck.core.report import Kernels, Target
from opcheck.core.text import plural, some_of
from opcheck.importers.ascend_kernels import follow, read_wheel
from opcheck.importers.ascend_rules import Rules
from opcheck.importers.ascend_tables import Entry, read_tables
from opcheck.importers.corrections import corrected
from opcheck.importers.survey import measured_cpu, surveyor

PRODUCTS = {
    "atlas-a2": "Atlas A2",
    "atlas-a3": "Atlas A3",
    "ascend-950": "Ascend 950",
    "ascend-910": "Ascend 910",
    "ascend-310p": "Ascend 310P",
}
# Operators with no entry of their own, that are another's with the arguments in another form.
_SAME_AS = {
    **{f"__r{name}__": name for name in ("add", "sub", "mul", "div", "pow", "matmul")},
    **{f"__r{name}__": f"bitwise_{name}" for name in ("and", "or", "xor")},
    **{f"native_{name}": f"nn.functional.{name}" for name in ("layer_norm", "batch_norm", "group_norm")},
    **dict.fromkeys(("clamp_min", "clamp_max"), "clamp"),
    "__rmod__": "remainder",
    "rsub": "sub",
    "linalg.vector_norm": "norm",  # which calls it
    "split_with_sizes": "split",
}
_CAST_METHODS = ("bfloat16", "bool", "byte", "cdouble", "cfloat", "chalf", "char", "double", "float", "half", "int")


def import_ascend(folder: Path, wheel: Path, revision: str, note: Callable[[str], None], verbose: bool) -> list[Target]:
    release, registered = read_wheel(wheel)
    own_folder = f"pytorch_{'-'.join(re.findall(r'[0-9]+', release)[:3])}"
    folder = folder / own_folder if (folder / own_folder).is_dir() else folder
    if folder.name.startswith("pytorch_") and folder.name != own_folder:
        raise OpcheckError(f"the tables in {folder.name} are not for the wheel's release, {release}")
    tables = read_tables(folder)
    if not tables.entries:
        raise OpcheckError(f"{folder} holds no support tables, and no folder {own_folder}")
    cpu, catalogue = measured_cpu(), bundled_catalogue()
    with surveyor() as ask:
        kernels = ask("survey_kernels", registered=registered)
        routes = follow(ask, catalogue.base, registered, cpu)
    entries, others = _by_family(tables.entries, catalogue, set(kernels["computing"]))

    note(f"read {plural(len(tables.entries), 'API')} from the tables and {plural(len(registered), 'kernel')}")
    note(f"{len(others):,} of the APIs are not operators: {some_of(others, 10_000 if verbose else 6)}")
    note(f"could not read {plural(len(tables.unread), 'line')}" + ":" * bool(tables.unread))
    for line in tables.unread:
        note(f"  {line}")

    pages = f"https://github.com/Ascend/pytorch/blob/{revision}/docs/zh/api/native_api/{own_folder}"
    overridden = {
        op for name in kernels["overridden"] for op in catalogue.rows(f"aten::{name}") or [name.split(".")[0]]
    }
    listed = Kernels(
        f"https://pypi.org/project/torch-npu/{release}/", tuple(kernels["missing"]), (*sorted(overridden),)
    )
    rows = {op: _family(op, catalogue) for op in catalogue.base}
    rows |= {operator_name(entry.api): family for family, group in entries.items() for entry in group}
    rows = {op: family for op, family in rows.items() if op in catalogue.base or op not in catalogue.variants}
    targets = []
    for name, product in PRODUCTS.items():
        rules = Rules(name, entries, routes, listed, cpu)
        cells = {op: row for op, family in rows.items() if (row := rules.row(op, family))}
        best = {op: rules.page(op, rows[op]) for op in sorted(cells)}
        target = Target(
            name=name,
            device="npu",
            evidence="documented",
            origin="bundled",
            environment={"chip": product, "torch_npu": release},
            credits=(
                "Derived from Huawei's API support tables in Ascend/pytorch (CC BY 4.0), with changes, and from the"
                f" kernel list of torch_npu {release} (BSD-3-Clause).",
            ),
            ops=cells,
            sources={op: f"{pages}/{entry.file}?plain=1#L{entry.line}" for op, entry in best.items() if entry},
            kernels=listed,
        )
        targets.append(corrected(target))
    return targets


def _family(op: str, catalogue: Catalogue) -> str:
    """An operator's function, method, in-place form, module and variants share their lists."""
    base = re.sub(r"(?<=[^_])_$", "", catalogue.base.get(op, op))
    base = catalogue.base.get(catalogue.canonical(base) or base, base) if base not in catalogue.variants else base
    # A cast is a copy, and only `copy_` says that float64 can be read.
    return "to" if base in (*_CAST_METHODS, "long", "short", "copy", "type_as") else _SAME_AS.get(base, base)


def _by_family(
    entries: list[Entry], catalogue: Catalogue, computing: set[str]
) -> tuple[dict[str, list[Entry]], list[str]]:
    families: dict[str, list[Entry]] = {}
    others = []
    for entry in entries:
        name = operator_name(entry.api)
        if catalogue.canonical(entry.api) or name in computing or re.fullmatch(r"nn\.functional\.\w+", name):
            families.setdefault(_family(name, catalogue), []).append(entry)
        else:
            others.append(entry.api)
    return families, others
