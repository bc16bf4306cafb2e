import json
import random
import zipfile
from pathlib import Path

import pytest
from helpers import opcheck, statuses, write

from opcheck.knowledge.importers.ascend_kernels import KERNEL_LIST
from opcheck.knowledge.importers.readers.support_pages import read_pages

PRODUCTS = ("Atlas A2 训练系列产品", "Atlas A3 训练系列产品", "Ascend 950DT")


def entry(api, *limits, marks=("✔", "✔", "✔")):
    rows = "".join(f"| <term>{product}</term> | {mark} |\n" for product, mark in zip(PRODUCTS, marks, strict=True))
    listed = "".join(f"- {limit}\n" for limit in limits)
    return (
        f"### {api}\n\n**原生文档**：[{api}](https://example.org)\n\n"
        f"**支持情况**：\n\n| 硬件 | 是否支持 |\n| - | - |\n{rows}\n"
        + (f"**限制与说明**：\n\n{listed}\n" if limits else "")
    )


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_the_forms_of_a_limit(saved):
    text = entry(
        "torch.abs",
        "`input`仅支持fp16，fp32, double和bool",
        "<term>Atlas A3 训练系列产品</term>额外支持bf16",
        "<term>Ascend 950DT</term>：不支持fp64，bool",
        "int16不支持5维以上",
        marks=("&#10004;", "✘", "?"),
    )
    tables = read_pages(write("torch.md", saved(text)).parent)
    (found,) = tables.entries
    assert (found.api, found.line, [note.text for note in found.notes]) == ("torch.abs", 3, ["int16不支持5维以上"])
    assert found.ticks == {"atlas-a2": True, "atlas-a3": False}
    assert found.only["atlas-a2", ""] == {"float16", "float32", "float64", "bool"}
    assert found.only["atlas-a3", ""] - found.only["atlas-a2", ""] == {"bfloat16"}
    assert found.never == {"ascend-950": {"float64", "bool"}}
    assert [line.split(": ")[2] for line in tables.unread] == ["an unknown chip or mark"]


def test_every_release_is_read_into_claims():
    write("pt/COMPATIBILITY.en.md", "| 9.1.0.post2 | b | 9.1.0 | CANN 12.1 |\n| 9.1.0 | b | 9.1.0 | CANN 12.0 |\n")
    same = entry("torch.matmul", "`input`仅支持fp16", "输入最大支持6维", "支持Named Tensor", marks=("✔", "✔", "✘"))
    write("pt/docs/zh/api/native_api/pytorch_9-1-0/torch.md", same + entry("torch.sin", "从未见过的句子"))
    write("pt/docs/zh/api/native_api/pytorch_9-10-0/torch.md", entry("torch.set_printoptions") + same)
    done = opcheck("import", "claims", "ascend-tables", "pt")
    header, *claims = map(json.loads, done.stdout.splitlines())
    assert header["releases"] == ["9.1.0", "9.10.0"]
    assert header["cann"] == {"9.1.0": "12.0 or 12.1 with post2", "9.10.0": "unknown"}
    assert [(c["subject"], c["kind"], c.get("chips"), c.get("releases"), c["lines"]) for c in claims] == [
        ("matmul", "crossed", ["ascend-950"], None, [3, 15]),
        ("matmul", "limit", None, None, [3, 15]),
        ("matmul", "listed", ["atlas-a2", "atlas-a3"], None, [3, 15]),
        ("sin", "ticked", None, ["9.1.0"], [21]),
    ]
    assert "no English for" in done.stderr and header["counts"]["lines that could not be read"] == 1


def wheel(*kernels):
    with zipfile.ZipFile("torch_npu.whl", "w") as archive:
        archive.writestr(KERNEL_LIST, json.dumps({"supported": [{"func": f"{name}(Tensor self)"} for name in kernels]}))
        archive.writestr("torch_npu-1.1.0.dist-info/METADATA", "")
    return "torch_npu.whl"


@pytest.mark.slow
def test_targets_from_one_s_own_tables():
    """Its release is older than any that the hardware runs pass for, so the tables and the kernel list decide."""
    write(
        "tables/pytorch_1-1-0/torch.md",
        entry("torch.sin", "`input`仅支持fp32")
        + entry("Tensor.sin_", "`self`仅支持bf16")
        + entry("torch.cos", "`input`仅支持fp32")
        + entry("torch.tan", marks=("✔", "✘", "✘"))
        + entry("torch.mm", "`input`仅支持fp16")
        + entry("Tensor.view", "`self`仅支持fp32")
        + entry("torch.expm1", "`input`仅支持fp32，fp64"),
    )
    kernels = wheel("sin.out", "tan", "mm", "expm1")
    assert (
        "APIs in 1.1.0: 7" in opcheck("import", "ascend", "tables", "--wheel", kernels, "--output", "out.json").stderr
    )
    report = json.loads(Path("out.json").read_text())
    a2, a3 = ({cell: status.partition("/")[0] for cell, status in statuses(report, at).items()} for at in (0, 1))
    assert a2["sin", "float32"] == a2["sin", "bfloat16"] == "supported"  # aliases join; `.out` serves the plain form
    assert (a2["sin", "float64"], a2["sin", "uint16"]) == ("unknown", "unsupported")
    assert a2["sin", "float16"] == "supported"  # the table leaves it out, but the vendor keeps a test of it
    assert a2["cos", "float32"] == "fallback"  # the kernel list outranks the table
    assert (a2["tan", "float32"], a2["tan", "float64"], a3["tan", "float32"]) == ("supported", "unknown", "unknown")
    assert a2["mm", "int64"] == "unsupported"
    assert a2["view", "complex128"] == "supported"
    assert a2["expm1", "float64"] == "unsupported"  # a correction outranks both


def test_bad_sources_are_named():
    assert "not a torch_npu wheel" in opcheck("import", "ascend", ".", "--wheel", write("x.whl", "no"), code=2).stderr
    assert "holds no support tables" in opcheck("import", "ascend", ".", "--wheel", wheel(), code=2).stderr


def test_any_list_of_dtypes_is_read_back_and_damage_never_raises():
    chance = random.Random(0)
    spellings = {"fp16": "float16", "bf16": "bfloat16", "double": "float64", "uint8": "uint8", "int8": "int8"}
    for _ in range(100):
        listed = chance.sample(sorted(spellings), chance.randrange(1, 6))
        marks = [chance.choice("✔✘") for _ in PRODUCTS]
        text = entry("torch.abs", "`input`仅支持" + chance.choice(["，", "、", ", ", "和"]).join(listed), marks=marks)
        (found,) = read_pages(write("torch.md", text).parent).entries
        assert list(found.ticks.values()) == [mark == "✔" for mark in marks]
        assert found.only["atlas-a3", ""] == {spellings[name] for name in listed}
        at = chance.randrange(len(text))
        damaged = read_pages(write("torch.md", text[:at] + chance.choice("|`\n#<") + text[at + 3 :]).parent)
        assert all(one.ticks.items() <= found.ticks.items() for one in damaged.entries)
