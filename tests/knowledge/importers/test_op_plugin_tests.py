import json

from helpers import call, opcheck, trace, write

TESTS = """
class Sine:
    def test_any(self): ...
    @SupportedDevices(["Ascend950", "Ascend310P"])
    def test_newer(self): ...
    def test_fused(self): ...
"""
NAMES = [f"test/test_sin.py::Sine::test_{name}" for name in ("any", "newer", "fused")]
NAMES += ["test/test_slow.py::test_left_out", "test/test_errors.py::test_catches"]


def test_only_calls_that_a_test_expects_to_work_are_claimed():
    write("source/ci/access_control_test.py", "not_support_in_910b = ['test/test_slow']")
    write("source/test/test_sin.py", TESTS)
    write("source/test/test_slow.py", "def test_left_out(): ...")
    write("source/test/test_errors.py", "def test_catches():\n    try: ...\n    except Exception: ...")
    trace(
        call("sin", "float16", tests=(0,)),
        call("sin", "int32", tests=(1,)),
        call("npu::npu_own", tests=(2,)),
        call("cos", tests=(2, 3, 4)),
        call("floor_divide", "bool", holds=("float32",), tests=(0,)),
        call("tan", "float64", widened=True, tests=(0,)),
        tests=tuple(NAMES),
    ).save("t.json")
    _, *claims = map(json.loads, opcheck("import", "claims", "op-plugin-tests", "source", "t.json").stdout.splitlines())
    assert [(one["subject"], *one["dtypes"], *one["chips"], one["url"][-3:]) for one in claims] == [
        ("npu::npu_own", "float32", "atlas-a2", "atlas-a3", "#L6"),
        ("sin", "float16", "atlas-a2", "atlas-a3", "#L3"),
        ("sin", "int32", "ascend-310p", "ascend-950", "#L5"),
    ]
    assert "name a checkout" in opcheck("import", "claims", "op-plugin-tests", "source", code=2).stderr
