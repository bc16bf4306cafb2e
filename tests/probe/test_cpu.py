import subprocess
import sys

import pytest
from helpers import SAMPLES, opcheck, opcheck_json, statuses, write

CPU = ("--device", "cpu")


def test_the_traps_of_opinfo():
    ops = "softmax,conv2d,mm,arange,linalg.det,broadcast_shapes,abs_,jiterator_unary"
    found = statuses(opcheck_json("run", "--op", ops, "--dtype", "bool,int32,float16,float32", *CPU))
    assert found["softmax", "int32"] == found["mm", "bool"] == "unsupported"  # they pass only on empty tensors
    assert found["nn.functional.conv2d", "int32"] == "partial"
    assert found["arange", "bool"] == "unsupported"
    assert found["linalg.det", "float16"] == "unsupported"  # its sample generator fails first
    assert found["broadcast_shapes", "float32"] == "unknown"  # the dtype never reaches it
    assert found["abs_", "float32"] == "supported"
    assert found["jiterator_unary", "float32"] == "unsupported"


def test_a_refusal_keeps_its_message_and_code_that_reproduces_it():
    report = opcheck_json("run", "--op", "conv2d", "--dtype", "int32", *CPU)
    cell = report["targets"][0]["ops"]["nn.functional.conv2d"]["int32"]
    assert 0 < cell["refused"] < cell["cases"]
    assert "conv2d(int32[" in cell["call"]
    assert (
        cell["detail"] in subprocess.run([sys.executable, "-c", cell["repro"]], capture_output=True, text=True).stderr
    )


@pytest.mark.slow
def test_two_runs_agree_whatever_the_workers():
    first, second = (opcheck("run", "--matrix", "basics", *CPU, "-f", "json", "-j", jobs).stdout for jobs in (1, 2))
    assert first == second


def test_gradients_get_their_own_verdict():
    report = opcheck_json("run", "--op", "layer_norm,igamma,argmax", "--dtype", "float32", "--backward", *CPU)
    found = statuses(report)
    assert found["nn.functional.layer_norm", "float32"] == "supported/supported"  # a gradient of 0 is no alarm
    assert found["argmax", "float32"] == "supported"


def test_a_user_s_own_cases():
    found = statuses(opcheck_json("run", "--matrix", SAMPLES / "matrix.yaml"))
    assert (found["my.lerp", "float32"], found["my.lerp", "int64"]) == ("supported", "unsupported")


def test_what_cannot_be_tried_is_unknown():
    write(
        "m.yaml",
        "dtypes: float32\ndeclare:\n"
        "  absent: {call: no_such_package.f, cases: [{args: [{tensor: [3]}]}]}\n"
        "  bad_shapes: {call: torch.mm, cases: [{args: [{tensor: [2, 3]}, {tensor: [2, 3]}]}]}\n"
        "  no_dtype: {call: torch.ones, cases: [{args: [3]}]}\n",
    )
    assert set(statuses(opcheck_json("run", "--matrix", "m.yaml", *CPU)).values()) == {"unknown"}


def test_rare_dtypes_and_casts():
    found = statuses(opcheck_json("run", "--op", "view,to.float16,to.qint8", "--dtype", "qint8,complex32,int8", *CPU))
    assert found["view", "qint8"] == found["to.float16", "int8"] == "supported"
    assert found["to.qint8", "int8"] == "unsupported"


def test_an_absent_device_is_filled_and_says_so(no_card):
    done = opcheck("run", "--op", "arange", "-o", "r.json")
    assert "npu was not measured" in done.stderr
    assert [line.split() for line in done.stdout.splitlines()[:2]] == [
        ["arange", "cpu", "cuda", "npu"],
        ["measured,", "probed", "measured,", "bundled", "documented,", "bundled"],
    ]
    assert "Atlas A2" in done.stdout and max(map(len, done.stdout.splitlines())) <= 80
    npu = statuses(opcheck_json("render", "r.json"), 2)
    assert [npu["arange", d] for d in ("float16", "float32", "float64", "int8")] == [*["supported"] * 3, "unsupported"]


def test_measured_only(no_card):
    report = opcheck_json("run", "--op", "arange", "--device", "cpu,npu", "--measured-only", code=2)
    assert set(statuses(report, 1).values()) == {"unknown"}
    assert statuses(report)["arange", "float32"] == "supported"


def test_a_device_with_no_bundle_is_unknown():
    (target,) = opcheck_json("run", "--op", "arange", "--dtype", "float32", "--device", "hpu")["targets"]
    assert target["ops"]["arange"]["float32"]["status"] == "unknown" and target["absent"]


def test_another_interpreter_needs_no_opcheck_and_a_missing_need_is_named():
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "bare"], check=True)
    done = opcheck("run", "--op", "arange", *CPU, "--python", "bare", "--python", sys.executable, "-o", "r.json")
    assert "torch is not installed in this environment" in done.stderr
    assert statuses(opcheck_json("render", "r.json"), -1)["arange", "float32"] == "supported"


@pytest.mark.slow
def test_the_whole_sweep():
    import torch

    found = statuses(opcheck_json("run", "--matrix", "all", *CPU))
    assert len(found) > 7000
    assert not [cell for cell, status in found.items() if status in ("crash", "timeout")]
    assert sum(status == "unknown" for status in found.values()) < 0.01 * len(found)
    if torch.__version__.startswith("2.13"):
        wrong = {cell for cell, status in found.items() if status == "wrong"}
        assert ("matrix_exp", "float16") in wrong and len(wrong) <= 8


@pytest.mark.slow
def test_a_loss_that_depends_on_an_arbitrary_phase_is_no_refusal():
    found = statuses(opcheck_json("run", "--op", "linalg.svd", "--dtype", "complex64", "--device", "cpu", "--backward"))
    assert found == {("linalg.svd", "complex64"): "supported/unknown"}
