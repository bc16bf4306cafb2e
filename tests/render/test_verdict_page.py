"""A verdict's page, in headless Chromium."""

import re
from pathlib import Path

from helpers import HOSTILE, call, opcheck, report, target, trace, write

from opcheck.core.report import Cell
from opcheck.core.status import Status
from opcheck.core.trace import Line, Use


def test_the_chips_stand_side_by_side_and_then_the_findings_by_file(visit, screen):
    trace(
        call("linalg.det", file="a.py"),
        call("expm1", "float64", 7, "z.py", origins={"float64": Line("data.py", 3)}),
        call("tanh", "float64", 9, "z.py"),
        call("novel", line=8),
        uses=(Use(kind="package", name="flash_attn", user=Line("z.py", 1)),),
    ).save("t.json")
    waivers = write("w.yaml", "waivers: [{op: tanh, dtype: float64, reason: it runs once}]")
    printed = opcheck("gate", "t.json", "-t", "910B,cuda", "--waivers", waivers, "-o", "v.html", code=1).stdout
    page = visit("v.html", screen)
    assert page.inner_text("#outcome") == printed.splitlines()[-1]
    npu, cuda = page.locator("#targets section").all()
    assert npu.bounding_box()["y"] == cuda.bounding_box()["y"]
    assert "2 blocking" in npu.inner_text() and "0 blocking" in cuda.inner_text()
    assert page.locator("body > .file h3").all_inner_texts() == ["z.py", "a.py"]
    package, operator, waived, fallback = page.locator("body > .file article").all_inner_texts()
    assert "flash_attn" in package and "Fix" in package and "it runs once" in waived and "fallback" in fallback
    for words in (
        "line 7",
        "atlas-a2: unsupported (documented), blocks",
        "cuda: no finding",
        "data.py:3",
        "to float32",
    ):
        assert words in operator
    assert "novel in float32" in page.text_content("#unknown")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_failed_run_says_so_and_text_stays_text(visit):
    text = HOSTILE + "`<img src=x onerror=alert(2)>`"
    report(target({"sin": {"float32": Cell(Status.CRASH, text, source="javascript:x")}}, name=text)).save("r.json")
    trace(call("sin", file=text), program=text, notes=(text,), failure=text).save("t.json")
    opcheck("gate", "t.json", "--target", "r.json", "--output", "v.html", code=2)
    page = visit("v.html")
    assert page.inner_text("#outcome").startswith("Incomplete") and "<script>" in page.inner_text(".error")
    assert page.locator("img, a, script").count() == 0 and not re.search("\x1b", Path("v.html").read_text())
