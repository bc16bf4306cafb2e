import pytest
from helpers import call, opcheck, opcheck_json, report, target, trace, write

from opcheck.core.report import Cell
from opcheck.core.status import Status
from opcheck.core.trace import Line, Peak
from opcheck.gate.verdict import check
from opcheck.knowledge.targets import find_bundled
from opcheck.render.verdict_words import outcome


def on_a2(*calls):
    verdict = check(trace(call("add"), *calls), [find_bundled("atlas-a2")])
    return [(f.op, f.offending, f.status.value) for f in verdict.findings]


@pytest.mark.parametrize("status", [one for one in Status if one != "slow"])
def test_what_blocks(status):
    cells = target({"abs": {"float32": status}, "neg": {"float32": "supported"}})
    verdict = check(trace(call("abs"), call("abs", line=2), call("neg")), [cells])
    assert verdict.exit_code == (status in ("unsupported", "wrong", "crash", "timeout"))
    assert (verdict.checked, verdict.unknown) == (2, status == "unknown")
    assert len(verdict.findings) == (0 if status == "supported" else 2)
    assert check(trace(call("abs"), call("neg")), [cells], fail_on={status}).exit_code == (status != "supported")


def test_views_alone_are_no_pass():
    cells = target({"view": {"float32": "supported"}})
    assert check(trace(call("view", view=True), call("abs")), [cells]).exit_code == 2
    assert check(trace(), [cells]).exit_code == 2


@pytest.mark.parametrize(
    ("role", "op", "code"), [("parameters", "to", 0), ("activations", "to", 2), ("parameters", "view", 2)]
)
def test_only_a_model_whose_move_has_an_answer_passes_with_no_computing_call(role, op, code):
    peak = Peak(bytes=512, user=Line("model.py", 1), held_by={role: 512})
    assert check(trace(call(op, view=True), peak=peak), [target({"to": {"float32": "supported"}})]).exit_code == code


def test_a_measured_forward_pass_says_nothing_of_the_gradient():
    gradient = call("abs", phase="backward", gradient=True)
    (finding,) = check(trace(call("abs"), gradient), [target({"abs": {"float32": "supported"}})]).findings
    assert (finding.phase, finding.status) == ("backward", "unknown")


def test_a_second_dtype_is_named():
    assert on_a2(call("matmul", also=("float64",))) == [("matmul", "float64", "unsupported")]
    (finding,) = check(trace(call("add", holds=("float64",))), [find_bundled("mps")]).findings
    assert (finding.dtype, finding.offending) == ("float32", "float64")


def test_after_a_downcast_calls_are_judged_in_float32():
    assert on_a2(call("to.float64"), call("expm1", "float64", widened=True)) == [("to.float64", "float32", "downcast")]
    assert check(trace(call("expm1", "float64", widened=True)), [find_bundled("mps")]).exit_code == 1


def test_kernels_refine_a_documented_answer():
    assert on_a2(call("scatter", kernels=(("scatter.src", "float32"),))) == []
    assert on_a2(call("scatter", kernels=(("scatter.reduce", "float32"),))) == [("scatter", "float32", "fallback")]
    assert on_a2(call("unlisted", kernels=(("mul.Tensor", "float32"),))) == []
    assert on_a2(call("unlisted", kernels=(("lgamma", "float32"),))) == [("unlisted", "float32", "fallback")]
    assert on_a2(call("unlisted", kernels=(("mul.Tensor", "float32"), ("novel", "float32"))))[0][2] == "unknown"
    assert on_a2(call("_foreach_mul_")) == []


def test_a_matrix_is_a_list_of_requirements():
    write("needs.yaml", "dtypes: [float32, int8]\nops:\n  - abs\n  - torch.arange\n")
    verdict = opcheck_json("gate", "needs.yaml", "--target", "npu,cuda", code=1)
    assert verdict["checked"] == 8
    assert [(f["op"], f["dtype"], f["target"], f["file"], f["line"]) for f in verdict["findings"]] == [
        ("arange", "int8", "atlas-a2", "needs.yaml", 4)
    ]
    opcheck("gate", "arange", "--target", "npu")


def test_fail_on_replaces_what_blocks():
    report(target({"abs": {"float32": Cell(Status.FALLBACK)}})).save("r.json")
    trace(call("abs"), call("neg")).save("t.json")
    for flags, code in (((), 0), (("--fail-on", "Fallback,crash"), 1), (("--fail-on", "unknown"), 1)):
        opcheck("gate", "t.json", "--target", "r.json", *flags, code=code)


@pytest.mark.parametrize("name", ["t.json", "t.txt"])
def test_a_trace_can_name_only_operators(name):
    text = trace(call("abs")).to_json().replace('"count"', '"cases": [{"call": "os.system", "args": ["ls"]}], "count"')
    write(name, text)
    for command in (("gate", name, "--target", "npu"), ("run", "--trace", name)):
        assert "a trace can name only operators" in opcheck(*command, code=2).stderr


def test_an_unlisted_dtype_is_shown_at_its_line_and_does_not_block():
    trace(call("neg"), call("add"), call("sin", "float64", line=7), call("novel", line=8)).save("t.json")
    printed = " ".join(opcheck("gate", "t.json", "--target", "ascend-950").stdout.split())
    assert "warning: it is not known whether the target runs sin in float64" in printed
    assert "model.py:7" in printed and "were refused" in printed
    assert "model.py:8" not in printed and "4 calls checked: 2 supported, 0 not, 2 unknown" in printed


def test_a_fallback_never_hides_an_unknown():
    both = call("unlisted", kernels=(("lgamma", "float32"), ("novel", "float32")))
    assert {status for *_, status in on_a2(both)} == {"fallback", "unknown"}
    verdict = check(trace(call("add"), both), [find_bundled("atlas-a2")], fail_on={Status.UNKNOWN})
    assert (verdict.unknown, verdict.exit_code) == (1, 1)
    assert check(trace(call("add"), both), [find_bundled("atlas-a2")], fail_on={Status.FALLBACK}).exit_code == 1


@pytest.mark.parametrize(
    ("unknown", "start"), [("", "Nothing blocks:"), ("sin", "Nothing known blocks:"), ("sin cos", "Incomplete:")]
)
def test_a_pass_needs_answers_for_half_of_the_computing_calls(unknown, start):
    repeated = [call("abs", line=line) for line in range(5)]
    verdict = check(trace(*repeated, *map(call, unknown.split())), [target({"abs": {"float32": "supported"}})])
    assert outcome(verdict).startswith(start) and verdict.exit_code == (2 if start == "Incomplete:" else 0)
