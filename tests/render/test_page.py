"""A report's page, in headless Chromium, asked what a porting engineer asks."""

import random
import re
from pathlib import Path

import pytest
from helpers import HOSTILE, opcheck, opcheck_json, report, target

from opcheck.core.names import api_names, bundled_catalogue
from opcheck.core.report import Cell
from opcheck.core.status import Status
from opcheck.knowledge.targets import find_bundled


@pytest.fixture(scope="module")
def support(tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "support.html"
    opcheck("render", "cpu", "cuda", "npu", "mps", "--matrix", "all", "--output", path)
    return path


def page_of(*targets):
    report(*targets).save("r.json")
    opcheck("render", "r.json", "--output", "page.html")
    return "page.html"


def names(page):
    return page.locator("tbody .op").all_text_contents()


def all_names(page):
    while len(names(page)) < int(page.inner_text("#count").split()[0]):
        page.evaluate("document.querySelector('main').scrollTop = 1e6; new Promise(requestAnimationFrame)")
    return names(page)


def is_in_sight(locator):
    """Whether the element's middle is on the screen, with nothing over it."""
    return locator.evaluate("""element => {
        const box = element.getBoundingClientRect();
        return element.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2));
    }""")


def test_what_works_on_cuda_and_not_on_the_npu_in_one_dtype(visit, support, screen):
    page = visit(support, screen)
    if screen == "phone":
        page.click("#choices summary")
    page.check("[name=target][value=atlas-a2]")
    page.check("[name=dtype][value=bfloat16]")
    page.select_option("#baseline", "cuda")
    cuda, npu = opcheck_json("render", "cuda", "npu", "--op", "*", "--dtype", "bfloat16")["targets"]
    there, here = ({op: row["bfloat16"]["status"] for op, row in one["ops"].items()} for one in (cuda, npu))
    lost = {op for op in there if there[op] == "supported" and here[op] not in ("supported", "unknown")}
    assert set(all_names(page)) == lost and 20 < len(lost) < 200
    assert f"{list(here.values()).count('unknown')}\xa0unknown" in page.inner_text("#tallies")
    page.check("[name=status][value=fallback]")
    assert set(all_names(page)) == {op for op in lost if here[op] == "fallback"}
    page.get_by_role("button", name="List them").click()
    assert set(all_names(page)) == {op for op in there if (there[op], here[op]) == ("supported", "unknown")}


def test_search_puts_what_is_meant_first(visit, support):
    page = visit(support)
    for typed, first in {
        "nn.Linear": "nn.functional.linear",
        "x.view": "view",
        "torch.clip": "clamp",
        "F.softmax": "softmax",
        "F.tanh": "tanh",
        "mm": "mm",
        "aten::add.Tensor": "add",
        " TORCH.Arange ": "arange",
        "linalg.*": "linalg.cholesky",
        "self.norm = torch.nn.LayerNorm(8, eps=1e-5)": "nn.functional.layer_norm",
        "sdpa": "nn.functional.scaled_dot_product_attention",
    }.items():
        page.fill("#search", typed)
        assert names(page)[0] == first, typed
    page.fill("#search", "y = x.transpose(1, 2).contiguous()")
    assert names(page) == ["transpose", "contiguous"]


def test_search_accepts_what_the_command_line_accepts(visit, support):
    page, catalogue, chance = visit(support), bundled_catalogue(), random.Random(0)
    on_page = page.evaluate("data.ops")
    catalogue = catalogue.with_rows(find_bundled("npu").ops)
    bare = [*catalogue.variants, *catalogue.aliases, *api_names()]
    bare += [name.rpartition(".")[2] for name in bare]
    prefixes = ["", "torch.", "Tensor.", "F.", "torch.nn.functional.", "aten::", "torch.ops.aten."]
    typed = [
        chance.choice([str, str.lower])(chance.choice(prefixes[: 2 if "." in name else None]) + name) for name in bare
    ]
    wanted = {name: rows for name in typed if (rows := [row for row in catalogue.rows(name) if row in on_page])}
    found = page.evaluate("names => names.map((name) => search(name).rows.map((row) => data.ops[row]))", list(wanted))
    differing = {name for (name, rows), own in zip(wanted.items(), found, strict=True) if own[: len(rows)] != rows}
    assert len(wanted) > 1000 and sorted(differing) == []


def test_no_match_gives_a_suggestion_and_enter_opens_the_first_result(visit, support):
    page = visit(support)
    page.keyboard.press("/")
    page.keyboard.type("torch.sofmax")
    assert "Did you mean" in page.inner_text("#hint")
    page.keyboard.press("Enter")
    assert names(page)[0] == page.input_value("#search") == "softmax"
    page.keyboard.press("Enter")
    assert page.inner_text("#details h2") == "softmax in bool on cpu"
    page.fill("#search", "torch_npu.npu_rms_norm, abs_")
    assert page.locator("#details").is_hidden() and "opcheck explain abs_" in page.inner_text("#hint")


def test_the_address_holds_the_view(visit, support):
    page = visit(support)
    page.type("#search", "conv")
    before = names(page)
    page.check("[name=status][value=partial]")
    page.locator("td.partial").first.click()
    view = (names(page), page.inner_text("#details"))
    for same in (visit(support, address="#" + page.url.partition("#")[2]), page):
        same.reload()
        assert (names(same), same.inner_text("#details")) == view and same.is_checked("[value=partial]")
    page.go_back()
    page.go_back()
    assert names(page) == before != view[0] and not page.is_checked("[value=partial]")
    page.go_back()
    assert page.input_value("#search") == ""
    assert names(visit(support, address="#status=x&baseline=y&target=z&cell=no&show=constructor"))[0] == "abs"


@pytest.mark.parametrize(("op", "dtype"), [("matmul", "bfloat16"), ("tanh", "float64")])
def test_the_panel_shows_what_explain_shows_and_leaves_its_cell_in_sight(visit, support, screen, op, dtype):
    page = visit(support, screen, f"#q={op}")
    cell = page.locator(f"td[title^='{op} in {dtype} on atlas-a2']")
    cell.click()
    (answer,) = opcheck_json("explain", op, "--dtype", dtype)["answers"]
    shown, links = page.inner_text("#details"), page.eval_on_selector_all("#details a", "all => all.map((a) => a.href)")
    texts = [answer["rule"], answer["fix"], *answer["limits"], *(claim["says"] for claim in answer["claims"])]
    assert all(text.replace("`", "") in shown for text in texts) and "documented" in shown
    assert set(links) == {claim["url"] for claim in answer["claims"]}
    assert is_in_sight(cell) and ("limited" in cell.get_attribute("class")) == (op == "matmul")


def test_the_first_result_the_legend_and_the_corner_are_in_sight(visit, support, screen):
    page = visit(support, screen)
    assert page.locator("td").count() < 6000  # the rest is built when it is scrolled to
    assert all(is_in_sight(page.locator("td").nth(at)) for at in range(48))
    assert all(map(is_in_sight, page.locator("#statuses label").all()))
    assert "did not run" in page.text_content("#about") and "Ascend/op-plugin" in page.text_content("#about")
    assert page.eval_on_selector_all("th", "all => all.every((th) => parseFloat(getComputedStyle(th).fontSize) >= 12)")
    page.set_viewport_size({"width": 280, "height": 700})
    page.evaluate("new Promise(requestAnimationFrame)")
    page.evaluate("document.querySelector('main').scrollTo(90, 2000)")
    assert page.evaluate("document.querySelector('main').scrollLeft") and is_in_sight(page.locator(".corner"))


def test_keys_move_and_leave_the_browser_s_own_alone(visit, support):
    page = visit(support, address="#q=arange", color_scheme="dark")
    page.locator("td").first.focus()
    for key in ("Enter", "ArrowDown", "ArrowDown", "ArrowRight", "ArrowRight"):
        page.keyboard.press(key)
    assert page.inner_text("#details h2") == "arange in int8 on atlas-a2"
    page.keyboard.press("Escape")
    assert page.locator("#details").is_hidden()
    back = "new KeyboardEvent('keydown', {key: 'ArrowLeft', altKey: true, bubbles: true, cancelable: true})"
    assert page.evaluate(f"document.activeElement.dispatchEvent({back})")
    style = page.evaluate("({...getComputedStyle(document.activeElement)})")
    ring, cell = (sum(map(int, re.findall(r"\d+", style[key])[:3])) for key in ("outlineColor", "backgroundColor"))
    assert style["outlineStyle"] == "solid" and ring - cell > 300


def test_backward_crash_and_timeout_cells(visit, screen):
    cells = {
        "abs": {"float32": Cell(Status.SUPPORTED, cases=4, backward=Cell(Status.WRONG, "off by 5%"))},
        "neg": {"float32": Cell(Status.CRASH, "killed by SIGSEGV", repro="import torch\ntorch.neg(x)")},
        "sin": {"float32": Cell(Status.TIMEOUT, "no answer in 120 s")},
    }
    page = visit(page_of(target(cells)), screen)
    assert page.eval_on_selector_all("td", "all => all.map((td) => td.className.split(' ')[0])") == [
        "wrong",
        "crash",
        "timeout",
    ]
    assert "Backward: 1\xa0wrong" in page.inner_text("#tallies")
    for status, op, says in (
        ("wrong", "abs", "Backward: wrong"),
        ("crash", "neg", "torch\ntorch.neg(x)"),
        ("timeout", "sin", "120 s"),
    ):
        page.click("#reset")
        page.check(f"[name=status][value={status}]")
        page.click("td")
        assert names(page) == [op] and says in page.inner_text("#details")


def test_text_stays_text(visit):
    text = HOSTILE + "</script><img src=x onerror=alert(2)>\u202e\0"
    cell = Cell(Status.CRASH, text, repro=text, source="javascript:alert(3)")
    page = visit(page_of(target({text: {"bool": cell}}, name=text, environment={text: text}, credits=(text,))))
    page.check("[name=target]")
    page.click("td")
    page.reload()
    assert "<img src=x" in names(page)[0] and "<img src=x" in page.inner_text("#details")
    assert page.locator("img, a").count() == 0
    assert not re.search("[\0\x1b\u202e]", Path("page.html").read_text() + page.inner_text("body"))
