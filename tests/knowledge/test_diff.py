import itertools

import pytest
from helpers import call, opcheck, opcheck_json, report, target, trace

from opcheck.core.errors import OpcheckError
from opcheck.core.report import Cell
from opcheck.core.status import Status
from opcheck.knowledge.diff import diff
from opcheck.knowledge.selection import Selection


def kinds(old, new):
    sides = (report(target({"abs": {"float32": cell}} if cell else {"neg": {}})) for cell in (old, new))
    return [(change.kind, change.phase) for change in diff(*sides, Selection()).pairs[0].changes]


def test_a_loss_is_supported_becoming_another_known_status():
    for old, new in itertools.product(set(Status) - {Status.SLOW}, repeat=2):
        lost = old == "supported" and new not in ("supported", "unknown")
        assert (("lost", "forward") in kinds(old, new)) == lost
    assert kinds("supported", "unknown") == kinds("supported", None) == [("no longer covered", "forward")]
    assert kinds("unknown", "supported") == [("newly covered", "forward")]
    assert kinds("fallback", "supported") == [("gained", "forward")]


def test_a_gradient_can_be_lost_alone():
    good, bad = (Cell(Status.SUPPORTED, backward=Cell(status)) for status in (Status.SUPPORTED, Status.WRONG))
    assert kinds(good, bad) == [("lost", "backward")]


def test_targets_pair_by_device():
    cpu, cuda, npu = (target({}, name=kind, device=kind) for kind in ("cpu", "cuda", "npu"))
    result = diff(report(cpu, cuda), report(npu, cpu), Selection())
    assert [(p.old.name, p.new.name) for p in result.pairs] == [("cpu", "cpu")]
    assert (result.only_old, result.only_new) == ((cuda,), (npu,))
    with pytest.raises(OpcheckError, match="cannot pair"):
        diff(report(cpu, cuda), report(npu), Selection())


def test_the_command():
    report(target({"abs": {"bool": "supported", "int8": "unsupported", "int16": "supported"}})).save("old.json")
    cells = {"abs": {"bool": Cell(Status.UNSUPPORTED, "no bool"), "int8": "supported"}}
    report(target(cells, environment={"torch": "2.14.0"})).save("new.json")
    assert opcheck("diff", "old.json", "new.json", "-o", "diff.md", code=1).stdout == (
        "cpu (measured, probed) to cpu (measured, probed)\n"
        "  torch: 2.13.0 -> 2.14.0\n\n"
        "Lost: 1 cell\n  abs bool: supported -> unsupported\n      no bool\n\n"
        "Gained: 1 cell\n  abs int8: unsupported -> supported\n\n"
        "No longer covered: 1 cell\n  abs int16: supported -> unknown\n\n"
        "2 cells known on both sides: 1 lost, 1 gained, 0 changed, 1 no longer covered, 0\n  newly covered.\n"
    )
    with open("diff.md") as markdown:
        assert "| `abs` | bool | supported -&gt; unsupported | no bool |" in markdown.read()
    assert opcheck_json("diff", "old.json", "new.json", "--dtype", "int8")["counts"]["gained"] == 1


def test_cuda_against_npu():
    changes = opcheck_json("diff", "cuda", "npu", "--op", "arange", code=1)["pairs"][0]["changes"]
    assert {change["dtype"] for change in changes if change["kind"] == "lost"} == {"uint8", "int8", "int16"}


def test_a_trace_keeps_only_what_its_program_uses_and_a_regression_is_told_from_a_shorter_list():
    calls = [call("nn.functional.mse_loss", "int32"), call("arange", "int32"), call("sin")]
    trace(*calls).save("t.json")
    (pair,) = opcheck_json("diff", "npu@2.7.1", "npu@2.13", "--trace", "t.json")["pairs"]
    assert [(c["op"], c["new"], c["kind"], c["left_the_documents"]) for c in pair["changes"]] == [
        ("nn.functional.mse_loss", "unsupported", "no longer covered", True),
    ]
    trace(*calls, call("_foreach_lgamma")).save("t.json")
    (pair,) = opcheck_json("diff", "npu@2.13", "npu@2.7.1", "--trace", "t.json", code=1)["pairs"]
    assert [(c["op"], c["new"]) for c in pair["changes"] if c["kind"] == "lost"] == [("_foreach_lgamma", "fallback")]


def test_a_vendor_s_own_operators_are_compared_across_devices_only_when_named():
    def changed(*options):
        found = opcheck_json("diff", "npu", "cuda", "--dtype", "float16", *options, code=1)
        return {change["op"] for change in found["pairs"][0]["changes"]}

    assert "npu::npu_rms_norm" in changed("--op", "npu_rms_norm") - changed()
