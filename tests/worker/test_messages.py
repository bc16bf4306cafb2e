"""The wording is the backends' own, cut to what tells one shape from another. The classes are model-labelled."""

import random

import pytest

from opcheck.worker.messages import Meaning, meaning_of, poisons, tidy

SHAPES = {
    Meaning.DTYPE: [
        "error code is 161002\nAclNN_Parameter_Error(EZ1001): Tensor self not implemented for DT_DOUBLE, should be in",
        "call aclnnCast failed, detail:EZ1001: self not implemented for DT_BFLOAT16",
        "AclNN_Parameter_Error(EZ1001): Io input dtype or format is not supported",
        "op type Conv3D is not found in this op store. data type DT_BFLOAT16 of input [x] is not supported.",
        "self scalar_type:UInt64is not surpported. ERR01002 OPS invalid type",
        "ComplexHalf has not been supported ERR01007 OPS feature not supported",
        "\"arange_cpu\" not implemented for 'Bool'",
        "cuFFT only supports dimensions whose sizes are powers of two",
        "the MPS framework doesn't support float64",
        "Required aspect fp64 is not supported on the device",
    ],
    Meaning.DTYPE_OR_BROKEN: ["call aclnnInplaceCopy failed, error code is 561103"],
    Meaning.MISSING: [
        "CAUTION: The operator 'aten::x' is not currently supported on the NPU backend. ERR01007",
        "aclnnX or aclnnXGetWorkspaceSize not in libopapi.so, or libopapi.so not found.",
        "Current device only support aclnn operators, but aclnnX or aclnnXGetWorkspaceSize not found",
        "Acl op is disabled! Please check the environment variable ACL_OP_INIT_MODE.",
        "EZ3002: Optype [TransData] is unsupported. op type TransData is not found in this op store.",
        "Could not run 'aten::x' with arguments from the 'CPU' backend.",
        "_copy_from_and_resize now only support copy with same size",
        "NPU contiguous operator only supported contiguous memory format.",
        "Only contiguous_format or preserve_format is supported.",
        "can not cast format when output is input",
        "The operator 'aten::x' is not currently implemented for the MPS device.",
    ],
    Meaning.FALLBACK: [
        "The operator 'aten::x' is not currently supported on the NPU backend and will fall back to run on the CPU.",
        "aten::unfold_backward is currently not supported. Now this operator will fallback to run on the CPU",
        "kernel [sinc] is not supported by NPU currently. Now this kernel is running on CPU.",
        "adaptive_max_pool3d.out is not supported by NPU currently. Now this kernel is running on CPU.",
        "CPU fallback is allowed because TORCH_NPU_FALLBACK_CPU_DISABLE=0.",
        "no kernel is registered, but CPU fallback is disabled by TORCH_NPU_FALLBACK_CPU_DISABLE=1.",
        "Aten Op fallback from XPU to CPU happends.",
    ],
    # AiCpu is the chip's own slow cores, not the host, and rtol is no tensor.
    Meaning.HARMLESS: [
        "kernel [ArgSort] can not support dtype int32 or int64 on AiCore, Now this kernel is running on AiCpu.",
        "The oprator of add is executed, Currently High Accuracy but Low Performance OP with 64-bit has been used",
        "Device do not support double dtype of rtol and atol now, dtype cast repalce with float.",
    ],
    Meaning.DOWNCAST: [
        "Device do not support double dtype now, dtype cast replace with float.",
        "Device do not support double dtype now, dtype cast repalce with float.",
        "[Cumsum] Dtype Double will be replaced with Float!",
        "CANN: Bincount cann't support dtype int64, input will be cast to int32.",
        "MPS: no support for int64 for min_max, downcasting to a smaller data type",
    ],
    Meaning.MEMORY: [
        "NPU out of memory. Tried to allocate 2 GiB",
        "NPU out of memory. NPUWorkspaceAllocator tried to allocate 2 GiB",
        "error code is 207001 EL0004 Failed to allocate",
        "DefaultCPUAllocator: can't allocate memory",
    ],
    Meaning.POISON: [
        "The Inner error is reported as above. The process exits for this inner error",
        *(f"NPU function error: call, error code is {code}" for code in (507018, 507035, 507015, 507014)),
        "EH9999: Inner Error! build op model failed, result = 500001",
        "Cannot re-initialize NPU in forked subprocess.",
        "CUDA error: device-side assert triggered",
    ],
    Meaning.BROKEN: [
        "libhccl.so: not found. Please check that the cann package is installed.",
        "ASCEND_OPP_PATH environment variable is not set.",
        "Two accelerators cannot be used at the same time in PyTorch: npu and cuda.",
        "Failed to load the backend extension: torch_npu.",
        "Unsupported soc version: Ascend1",
        "error code is 561103 AclNN_Inner_Error(EZ9999):  Parse dynamic kernel config fail.",
        "EZ1001: Get path and read binary_info_config.json failed",
        "AclSetCompileopt(aclCompileOpt::ACL_PRECISION_MODE, precision_mode), error code is 500001",
        "Expected one of cpu, cuda device type at start of device string: npu",
        "CUDA error: no kernel image is available for execution on the device",
    ],
    # Bad arguments. Their codes also stand on dtype refusals, so only a control can tell.
    Meaning.UNCLEAR: [
        "error code is 161002 AclNN_Parameter_Error(EZ1001): dim 2 of tensor 1 is [32], should be equal to",
        "EZ1001: mask expected scalar type DT_BOOL but found DT_FLOAT.",
        "ERR01001 OPS invalid parameter",
        "CANN error: The argument is invalid.Reason: Set device failed, invalid device",
    ],
}


@pytest.mark.parametrize(("meaning", "message"), [(key, text) for key, texts in SHAPES.items() for text in texts])
def test_each_shape_has_its_class(meaning, message):
    assert meaning_of(message) is meaning
    assert poisons(message) == (meaning is Meaning.POISON)


def test_two_runs_give_one_message():
    message = "at /build/ops/Add.cpp\n[ERROR] 2026-01-02-03:04:05 (PID:77, Device:0) see https://example.org/a/b"
    assert tidy(message) == "at Add.cpp see https://example.org/a/b"


def test_a_message_keeps_its_meaning_among_any_stamps_and_tidies_to_the_same_line():
    chance = random.Random(0)
    for meaning, texts in SHAPES.items():
        for text in texts:
            stamp = f"[ERROR] 2026-01-{chance.randrange(10, 28)}-03:04:05 (PID:{chance.randrange(10**6)}, Device:0)"
            stamped = chance.choice([f"{stamp} {text}", f"{text}\n{stamp}", f"[W101 0:0 a.cpp:1] {text}\r\n"])
            assert (meaning_of(stamped), tidy(stamped)) == (meaning, tidy(text))
