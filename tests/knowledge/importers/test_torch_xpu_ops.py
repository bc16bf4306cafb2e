import json

from helpers import opcheck, write

CHANGES = """
_ops_without_cuda_support = ["histogram"]
_ops_dtype_different_cuda_support = {"histc": {"forward": {torch.bfloat16}}}
def align_supported_dtypes(): "has_fp64=0"
"""


def test_the_lists_are_cuda_s_with_intel_s_changes():
    write("source/test/xpu/xpu_test_utils.py", CHANGES)
    write("source/test/xpu/skip_list_common.py", 'skip_dict = {"test_ops_xpu.py": ("digamma", "test_dtypes_tan_xpu")}')
    write("source/src/xccl/xccl.h", "xcclDatatypes = {{at::kFloat, onecclDataType_t::x}};")
    write(fallbacks := "source/src/ATen/native/xpu/XPUFallback.cpp", 'fallback_list = {\n"sin.out",\n};')
    _, *claims = map(json.loads, opcheck("import", "claims", "torch-xpu-ops", "source").stdout.splitlines())
    found = {(claim["subject"], claim["kind"]): claim for claim in claims if "phase" not in claim}
    assert {"bfloat16", "int32"} <= {*found["histc", "declared"]["dtypes"]}
    assert found["histogram", "declared"]["dtypes"] == ["float32", "float64"]
    assert {"sin", "sin.out"} == {*found["sin", "host kernel"]["kernels"]}
    assert found["distributed.all_reduce", "takes"]["dtypes"] == ["float32"]
    assert {("digamma", "expected failure"), ("tan", "unchecked")} <= found.keys() and (
        "tanh",
        "unchecked",
    ) not in found
    write(fallbacks, "")
    assert "no longer has fallback_list" in opcheck("import", "claims", "torch-xpu-ops", "source", code=2).stderr
