"""The HTML page, in headless Chromium."""

import shutil
from pathlib import Path

import pytest
from helpers import HOSTILE, opcheck, report, target

from opcheck.core.report import Cell
from opcheck.core.status import Status


@pytest.fixture
def show():
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or shutil.which("google-chrome") or pytest.skip("it needs Chromium")
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_context(offline=True).new_page()
        trouble = []
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith("file:") or trouble.append(request.url))

        def open_page(*arguments):
            opcheck("render", *arguments, "--output", "page.html")
            page.goto(Path("page.html").resolve().as_uri())
            return page

        yield open_page
        assert trouble == []


def names(page):
    return page.locator("tbody th").all_text_contents()


def test_every_operator_on_four_targets(show):
    page = show("cpu", "cuda", "npu", "mps", "--matrix", "all")
    assert page.locator("td").count() < 6000  # the rest is built when it is scrolled to
    first = len(names(page))
    page.evaluate("document.querySelector('main').scrollTop = 1e6")
    page.wait_for_selector(f"tbody tr:nth-child({first + 1})")
    page.keyboard.press("/")
    page.keyboard.type("torch.ARANGE")
    assert names(page) == ["arange"]
    page.locator("td").first.focus()
    page.keyboard.press("Enter")
    details = page.locator("#details")
    assert "arange in bool on cpu" in details.inner_text() and "torch.arange(1, 10, 2" in details.inner_text()
    for _ in range(26):
        page.keyboard.press("ArrowRight")
    assert "arange in int8 on atlas-a2" in details.inner_text() and "documented" in details.inner_text()
    assert details.locator("a").get_attribute("href").startswith("https://github.com/Ascend/pytorch/")
    page.keyboard.press("Escape")
    assert details.is_hidden()


def test_filters(show):
    first = target({op: {"float32": "supported"} for op in ("abs", "neg", "sin")})
    report(first, target({"abs": {"float32": "supported"}, "neg": {"float32": "fallback"}}, name="other")).save(
        "r.json"
    )
    page = show("r.json")
    assert page.locator("td").all_text_contents() == ["+", "+", "+", "F", "+", "?"]
    page.check("#differ")
    assert names(page) == ["neg"]
    page.uncheck("#differ")
    page.check("input[value=unknown]")
    assert (names(page), page.locator("#count").inner_text()) == (["sin"], "1 of 3 operators")


def test_text_stays_text(show):
    text = HOSTILE + "<img src=x onerror=alert(2)>"
    cell = Cell(Status.CRASH, text, repro=text, source="javascript:alert(3)")
    report(target({text: {"bool": cell}}, name=text, environment={text: text})).save("r.json")
    page = show("r.json")
    page.click("td")
    assert names(page) == [text]
    assert page.locator("img, a").count() == 0
