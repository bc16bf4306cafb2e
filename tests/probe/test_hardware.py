"""For an owner of hardware: `pytest -m cuda` or `pytest -m npu` checks opcheck itself against known answers."""

import functools

import pytest
from helpers import TESTS, opcheck, opcheck_json, statuses, write

CUDA, NPU = pytest.param("cuda", marks=pytest.mark.cuda), pytest.param("npu", marks=pytest.mark.npu)


@functools.cache
def found_devices():
    return {row["device"] for row in opcheck_json("devices")["devices"] if row["found"]}


@pytest.fixture
def device(request):
    if request.param not in found_devices():
        pytest.skip(f"there is no {request.param} device")
    return request.param


def probe(device, ops, dtypes, *flags):
    return statuses(opcheck_json("run", "--op", ops, "--dtype", dtypes, "--device", device, "--measured-only", *flags))


@pytest.mark.parametrize("device", [CUDA, NPU], indirect=True)
def test_everyday_operators_work(device):
    assert set(probe(device, "add,mm,relu", "float16,float32", "--backward").values()) == {"supported/supported"}


@pytest.mark.parametrize("device", [CUDA], indirect=True)
def test_cuda_s_known_gaps(device):
    found = probe(device, "fft.fft,mm", "float16,int32")
    assert (found["fft.fft", "float16"], found["mm", "int32"]) == ("partial", "unsupported")


@pytest.mark.parametrize("device", [CUDA], indirect=True)
def test_a_device_side_assert_costs_one_cell(device):
    index = "{tensor: [3], dtype: int64, low: 50, high: 60}"
    write(
        "m.yaml",
        f"ops: [bad, abs]\ndeclare:\n  bad: {{call: torch.take, cases: [{{args: [{{tensor: [3]}}, {index}]}}]}}",
    )
    found = statuses(opcheck_json("run", "--matrix", "m.yaml", "--dtype", "float32", "--device", device, "--jobs", 1))
    assert found == {("bad", "float32"): "crash", ("abs", "float32"): "supported"}


@pytest.mark.parametrize("device", [NPU], indirect=True)
def test_an_npu_s_known_gaps(device):
    found = probe(device, "to.float64,linalg.det", "float32")
    assert found == {("to.float64", "float32"): "downcast", ("linalg.det", "float32"): "fallback"}


@pytest.mark.parametrize("device", [CUDA, NPU], indirect=True)
def test_trace_replay_and_gate(device):
    opcheck("trace", TESTS / "gate" / "programs" / "small_model.py", "--output", "t.json", "--", device)
    opcheck("run", "--trace", "t.json", "--device", device, "--measured-only", "--output", "r.json")
    verdict = opcheck_json("gate", "t.json", "--target", "r.json")
    assert verdict["unknown"] < 0.1 * verdict["checked"]
