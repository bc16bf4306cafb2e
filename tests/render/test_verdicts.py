import json
from pathlib import Path

from helpers import HOSTILE, call, opcheck, report, target, trace
from junitparser import Failure, JUnitXml, Skipped
from markdown_it import MarkdownIt

from opcheck.core.report import Cell
from opcheck.core.status import Status
from opcheck.core.trace import Line
from opcheck.gate.verdict import check
from opcheck.render.formats import View, render_as

FALLBACK_FIX = "Keep it out of hot loops, since each call copies to the host and back."
REFUSED = Cell(Status.UNSUPPORTED, "no double")
TARGET = target(
    {
        "sin": {"float64": REFUSED, "float32": "supported"},
        "cos": {"float64": REFUSED},
        "det": {"float32": Cell(Status.FALLBACK, "on the CPU")},
    },
    name="npu",
)
STRAY = {"origins": {"float64": Line("data.py", 3, made_by="array")}}
PROGRAM = trace(
    call("sin", "float64", 10, count=2, library=Line("lib/rope.py", 7), **STRAY),
    call("cos", "float64", 11, **STRAY),
    call("det", line=12),
    call("novel", line=13),
)


def shown(name, verdict):
    return render_as("verdicts", name, verdict, View())


def test_one_run_prints_its_table_and_writes_several_files():
    report(TARGET).save("r.json")
    PROGRAM.save("t.json")
    done = opcheck("gate", "t.json", "--target", "r.json", "-o", "a.xml,a.sarif", "-o", "a.md", "-o", "a.json", code=1)
    assert done.stdout == (
        "error: float64 comes from a NumPy array\n  at data.py:3\n  fix: Cast it there, with `.to(torch.float32)`.\n"
        "  2 blocking on npu (measured, probed):\n"
        "    sin in float64: unsupported, at model.py:10\n    cos in float64: unsupported, at model.py:11\n\n"
        "warning: the target runs det in float32 on the host CPU, which is slow\n"
        f"  at model.py:12\n  on the CPU\n  fix: {FALLBACK_FIX}\n  1 warning on npu (measured, probed)\n\n"
        "note: --list-unknown lists the unknown calls\nnote: --speed lists 1 slow finding\n"
        "npu (measured, probed): torch 2.13.0\n"
        "4 calls checked: 0 supported, 3 not, 1 unknown.\n"
        "Failed: 2 blocking, 1 warning, from 2 causes.\n"
    )
    (suite,) = JUnitXml.fromfile("a.xml")
    assert [[type(result) for result in case.result] for case in suite] == [[], *[[Failure]] * 2, *[[Skipped]] * 2]
    log = json.loads(Path("a.sarif").read_text())
    results = log["runs"][0]["results"]
    assert (log["version"], [result["level"] for result in results]) == ("2.1.0", ["error", "error", "warning"])
    assert results[0]["locations"] == [
        {"physicalLocation": {"artifactLocation": {"uri": "model.py"}, "region": {"startLine": 10}}}
    ]
    markdown = Path("a.md").read_text()
    assert markdown.split("\n\n")[2:4] == [
        "**error:** float64 comes from a NumPy array",
        "- at data.py\\:3\n- no double\n- **Fix:** Cast it there, with `.to(torch.float32)`.",
    ]
    assert "| `model.py:12` | det in float32: fallback, forward, 1 call | npu | on the CPU |" in markdown
    assert all(
        "float64 comes from a NumPy array" in text
        for text in (results[0]["message"]["text"], suite.tostring().decode())
    )
    assert json.loads(Path("a.json").read_text())["causes"][0] | {"places": []} == {
        "says": "float64 comes from a NumPy array",
        "file": "data.py",
        "line": 3,
        "blocking": True,
        "findings": 2,
        "fix": "Cast it there, with `.to(torch.float32)`.",
        "places": [],
    }
    assert [f["line"] for f in json.loads(Path("a.json").read_text())["findings"]] == [10, 11, 12, 13]
    opcheck("gate", "t.json", "--target", "r.json", "--format", "markdown", "--output", "summary", code=1)
    assert Path("summary").read_text() == Path("a.md").read_text()


def test_annotations():
    assert shown("github", check(trace(call("det", file="a,b:c.py")), [TARGET])) == (
        "::warning file=a%2Cb%3Ac.py,line=1,title=opcheck%3A the target runs det in float32 on the host CPU%2C"
        " which is slow::the target runs det in float32 on the host CPU, which is slow, at"
        f" a,b:c.py:1; on the CPU; fix: {FALLBACK_FIX}; 1 warning on npu (measured, probed)\n"
        "note: --speed lists 1 slow finding\n"
        "1 call checked: 0 supported, 1 not, 0 unknown.\nNothing blocks: 0 blocking, 1 warning, from 1 cause.\n"
    )


def test_github_s_limits():
    many = check(trace(*(call("sin", "float64", n) for n in range(1, 40)), call("cos", "float64", 99)), [TARGET])
    lines = shown("github", many).splitlines()
    annotations = [line for line in lines if line.startswith("::error")]
    assert len(annotations) == 10 and any("line=99" in line for line in annotations)
    assert sum(": unsupported" in line or "the target refuses" in line for line in lines) == 40
    cells = {f"op{n}": {"float32": Cell(Status.WRONG, "x" * 500)} for n in range(500)}
    assert len(shown("markdown", check(trace(*map(call, cells)), [target(cells)]))) < 65_536


def test_text_stays_text():
    hostile = target({"sin": {"float32": Cell(Status.CRASH, HOSTILE, source="javascript:x")}}, name=HOSTILE)
    verdict = check(trace(call("sin", file=HOSTILE), notes=(HOSTILE,)), [hostile])
    commands = [line for line in shown("github", verdict).splitlines() if line.lstrip().startswith("::")]
    assert len(commands) == 1 and "\x1b" not in commands[0] and "##[" not in commands[0]
    page = MarkdownIt("commonmark").enable("table").render(shown("markdown", verdict))
    assert "<script" not in page and "<a " not in page and page.count("<td") == 4
    (suite,) = JUnitXml.fromstring(shown("junit", verdict).encode())
    assert "<script>" in list(suite)[1].result[0].message
    message = json.loads(shown("sarif", verdict))["runs"][0]["results"][0]["message"]["text"]
    assert r"\[a\](" in message and "{{0}}" in message
