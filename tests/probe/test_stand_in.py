"""The NPU path, on a stand-in device with planted faults."""

import json
import shutil
from pathlib import Path

import pytest
from helpers import TESTS, call, opcheck, opcheck_json, statuses, trace, write

from opcheck.core.cases import Case

NPU = ("--device", "npu", "--measured-only")


def test_each_fault_lands_on_its_own_cell(stand_in, monkeypatch):
    ops = "sin,asin,tan,atan,sinh,erf,floor,ceil,trunc,sigmoid,expm1,exp2,asinh,neg"
    # Each fault starts a worker or two. With declared cases, they need not import OpInfo.
    cases = [{"args": [{"tensor": [4, 5], "low": -0.9, "high": 0.9}]}]
    write("m.yaml", json.dumps({"declare": {op: {"call": f"torch.{op}", "cases": cases} for op in ops.split(",")}}))
    command = ("run", "--matrix", "m.yaml", "--dtype", "float32,float64,float16", "--backward", "--timeout", 5, *NPU)
    clean = statuses(opcheck_json(*command))
    assert set(clean.values()) == {"supported/supported"}
    monkeypatch.setenv("RANK", "3")  # each of these hides torch_npu's warnings
    monkeypatch.setenv("TORCH_CPP_LOG_LEVEL", "ERROR")
    stand_in(
        "sin:float64:refuse",
        "asin:*:fallback",
        "tan:float64:downcast",
        "atan:float32:wrong",
        "erf:float32:poison",
        "floor:float32:abort",
        "ceil:float32:hang",
        "sigmoid_backward:float16:refuse",
        "trunc:float32:memory",
        "expm1:float32:late",
        "exp2:float64:kernel_fallback",
        "asinh:float32:poison_silently",
        "sinh:float16:refuse_obscurely",
    )
    report = opcheck_json(*command)
    assert {cell: status for cell, status in statuses(report).items() if status != clean[cell]} == {
        ("sin", "float64"): "unsupported",
        **{("asin", dtype): "fallback/supported" for dtype in ("float16", "float32", "float64")},
        ("tan", "float64"): "downcast/unsupported",  # autograd refuses the narrowed gradient
        ("atan", "float32"): "wrong/supported",
        ("erf", "float32"): "crash",
        ("floor", "float32"): "crash",
        ("ceil", "float32"): "timeout",
        ("sigmoid", "float16"): "supported/unsupported",
        ("trunc", "float32"): "unknown",
        ("expm1", "float32"): "crash",
        ("exp2", "float64"): "fallback/supported",
        ("asinh", "float32"): "crash",
        ("sinh", "float16"): "unsupported",
    }
    assert report["targets"][0]["ops"]["atan"]["float32"]["error"] == 0.05


def test_a_fallback_is_found_after_another_operator_has_used_up_its_warning(stand_in):
    stand_in("abs:*:fallback")
    found = statuses(opcheck_json("run", "--op", "abs,abs_,ones", "--dtype", "float32,int32", "--jobs", 1, *NPU))
    assert {op for (op, _), status in found.items() if status == "fallback"} == {"abs", "abs_"}
    assert list(found.values()).count("fallback") == 4


def test_a_cast_to_float64_is_a_downcast_and_values_can_go_uncompared(stand_in):
    stand_in("abs:float32:wrong")
    found = statuses(opcheck_json("run", "--op", "to.float64,abs", "--dtype", "float32,float64", "--no-compare", *NPU))
    assert [found["to.float64", dtype] for dtype in ("float32", "float64")] == ["downcast", "supported"]
    assert found["abs", "float32"] == "supported"


@pytest.mark.parametrize("old_release", ["", "1"])
def test_the_target_is_described(stand_in, monkeypatch, old_release):
    monkeypatch.setenv("STAND_IN_OLD_RELEASE", old_release)
    (target,) = opcheck_json("run", "--op", "ones", "--dtype", "float32", *NPU)["targets"]
    assert (target["evidence"], target["origin"], target["device"]) == ("measured", "probed", "npu")
    facts = target["environment"]
    assert (facts["chip"], facts["family"], facts["torch_npu"]) == ("Ascend910B3", "atlas-a2", "0.0.0+standin")
    assert ("cann" in facts, "jit_compile" in facts) == (not old_release, not old_release)


def test_a_torch_npu_that_breaks_import_torch_costs_only_its_own_column(stand_in, monkeypatch, tmp_path):
    metadata = tmp_path / "site" / "torch_npu-1.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text("Name: torch_npu\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[torch.backends]\ntorch_npu = torch_npu:autoload\n")
    monkeypatch.setenv("PYTHONPATH", str(metadata.parent), prepend=":")
    monkeypatch.setenv("STAND_IN_BROKEN", "1")
    report = opcheck_json("run", "--op", "ones", "--dtype", "float32", "--device", "npu,cpu", "--measured-only", code=2)
    assert [statuses(report, at)["ones", "float32"] for at in (0, 1)] == ["unknown", "supported"]
    assert "libhccl.so" in report["targets"][0]["absent"]
    Path("m.py").write_text("import torch, torch_npu\ntorch.ones(2).npu() + 1\n")
    assert opcheck_json("gate", "m.py", "--target", "npu")["checked"] == 2


@pytest.mark.slow
def test_a_sweep_spreads_over_the_visible_cards(stand_in, monkeypatch):
    monkeypatch.setenv("ASCEND_RT_VISIBLE_DEVICES", "4,6")
    monkeypatch.setenv("STAND_IN_CARD_LOG", "cards")
    done = opcheck("run", "--matrix", "basics", "--dtype", "float32", "--device", "npu:0-2", "-o", "r.json")
    assert set(Path("cards").read_text().split()) == {"0", "1"}
    assert "npu:2 is not among the 2 visible" in done.stderr
    assert set(statuses(opcheck_json("render", "r.json")).values()) == {"supported"}


@pytest.mark.slow
def test_a_move_is_no_downcast(stand_in):
    found = statuses(opcheck_json("run", "--op", "to,to.float64", "--dtype", "float32", *NPU))
    assert (found["to", "float32"], found["to.float64", "float32"]) == ("supported", "downcast")


@pytest.mark.slow
def test_with_no_fault_it_matches_the_cpu(stand_in):
    report = opcheck_json("run", "--matrix", "all", "--dtype", "float32", "--device", "cpu,npu", "--measured-only")
    cpu, npu = statuses(report, 0), statuses(report, 1)
    assert sum(cpu[cell] == npu[cell] for cell in cpu) >= 0.97 * len(cpu)


def test_a_dtype_that_corrupts_memory_is_not_moved_to_a_device(stand_in):
    found = opcheck_json("run", "--op", "view", "--dtype", "quint4x2", "--device", "npu")["targets"][0]["ops"]
    assert found["view"]["quint4x2"]["status"] == "unknown" and "corrupt" in found["view"]["quint4x2"]["detail"]


def test_a_limit_is_kept_apart_from_the_dtype_and_the_gate_checks_it(stand_in, monkeypatch):
    monkeypatch.setenv("STAND_IN_CHIP", "Ascend999")  # so that no documented limit can answer
    small, deep = ({"tensor": [2] * rank} for rank in (4, 9))
    write("m.yaml", f"ops: [to, sin]\ndeclare:\n  sin: {{call: torch.sin, cases: [args: [{small}], args: [{deep}]]}}")
    opcheck("run", "--matrix", "m.yaml", "--dtype", "float32", "--every-sample", *NPU, "--output", "r.json")
    cells = {op: row["float32"] for op, row in opcheck_json("render", "r.json")["targets"][0]["ops"].items()}
    assert {op: (cells[op]["status"], cells[op]["limited_by"]) for op in ("to", "sin")} == {
        "to": ("supported", ["the `channels_last` memory formats are refused"]),
        "sin": ("supported", ["a tensor of more than 8 dimensions is refused"]),
    }
    formats = [{}, {"memory_format": {"torch": "channels_last"}}]
    trace(
        *(call("to", line=at, cases=(Case("Tensor.to", [small, "$device"], one),)) for at, one in enumerate(formats)),
        *(call("sin", line=at, cases=(Case("torch.sin", [one]),)) for at, one in enumerate((small, deep), 2)),
    ).save("t.json")
    findings = opcheck_json("gate", "t.json", "--target", "r.json", code=1)["findings"]
    assert [(f["line"], f["kind"], f["evidence"]) for f in findings] == [(at, "limit", "measured") for at in (1, 3)]


@pytest.mark.slow
def test_the_legacy_kernels_downcasts_on_a_310b(stand_in, monkeypatch):
    monkeypatch.setenv("STAND_IN_CHIP", "Ascend310B4")
    stand_in("cumsum:float64:legacy_kernel", "bincount:int64:legacy_kernel")
    report = opcheck_json("run", "--op", "cumsum,bincount", "--dtype", "float64,int64", "--device", "310B")
    downcasts = {cell for cell, status in statuses(report).items() if status == "downcast"}
    assert downcasts == {("cumsum", "float64"), ("bincount", "int64")}
    assert (report["targets"][0]["origin"], report["targets"][0]["environment"]["family"]) == ("probed", "ascend-310b")


@pytest.mark.slow
def test_a_plug_in_needs_no_backend_of_its_own(stand_in, monkeypatch):
    plug_in = Path("site", "torch_mlu")
    shutil.copytree(TESTS / "stand_in" / "torch_npu", plug_in)
    for path in plug_in.glob("*.py"):
        path.write_text(path.read_text().replace('"npu', '"mlu'))
    monkeypatch.setenv("PYTHONPATH", str(plug_in.parent.resolve()))
    stand_in("add:int32:refuse")
    report = opcheck_json("run", "--op", "add", "--dtype", "int32,float32", "--device", "mlu,meta")
    assert statuses(report) == {("add", "int32"): "unsupported", ("add", "float32"): "supported"}
    assert report["targets"][0]["environment"]["torch_mlu"] and "computes nothing" in report["targets"][1]["absent"]
