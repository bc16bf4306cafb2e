# Corrections outrank the kernel list, which outranks the tables. A later entry outranks an earlier one.
# Each has a link to its evidence; the verdicts drawn from that evidence are model-labelled.
# An entry without a status keeps the cell supported, and notes a limit.

# Kernels that compute on the CPU although they are registered for the NPU
- targets: &ascend [atlas-a2, atlas-a3, ascend-950, ascend-910, ascend-310p]
  ops: [scatter_reduce, scatter_reduce_]
  dtypes: [common]
  except_dtypes: [complex]
  status: fallback
  detail: its kernel computes on the CPU with no warning, except for a float32 sum with include_self before the 950
  source: https://github.com/Ascend/op-plugin/blob/517f2e7d/op_plugin/ops/opapi/ScatterReduceKernelNpuOpApi.cpp
- targets: *ascend
  ops: [nn.functional.embedding_bag]
  dtypes: [floating]
  backward: true
  detail: the gradient of per_sample_weights is computed on the CPU, with no warning
  source: https://github.com/Ascend/op-plugin/blob/517f2e7d/op_plugin/ops/opapi/EmbeddingBagPerSampleWeightsBackwardKernelNpuOpApi.cpp
- targets: *ascend
  ops: [std, var, std_mean, var_mean]
  dtypes: [common]
  detail: with a correction that is not a whole number it computes on the CPU, with no warning
  source: https://github.com/Ascend/op-plugin/blob/517f2e7d/op_plugin/ops/opapi/StdKernelNpuOpApi.cpp
- targets: *ascend
  ops: [nn.functional.interpolate.bicubic, nn.functional.interpolate.bilinear]
  dtypes: [common]
  detail: with antialias it can compute on the CPU with no warning, depending on the chip, the scale and CANN
  source: https://github.com/Ascend/op-plugin/blob/517f2e7d/op_plugin/ops/opapi/UpsampleBicubic2dAAKernelNpuOpApi.cpp
- targets: *ascend
  ops: [nn.functional.interpolate.nearest-exact]
  dtypes: [common]
  detail: it computes on the CPU, with no warning, if the installed CANN lacks the kernel
  source: https://github.com/Ascend/op-plugin/blob/517f2e7d/op_plugin/ops/opapi/UpsampleNearestExact2dKernelNpuOpApi.cpp
- targets: *ascend
  ops: [isin]
  dtypes: [common]
  detail: with a scalar argument, the legacy path computes on the CPU, with no warning
  source: https://github.com/Ascend/op-plugin/blob/517f2e7d/op_plugin/ops/aclops/IsInKernelNpu.cpp
- targets: *ascend
  ops: [nn.functional.adaptive_max_pool3d]
  dtypes: [float64]
  status: fallback
  detail: its kernel computes float64 on the CPU
  source: https://github.com/Ascend/op-plugin/blob/517f2e7d/op_plugin/ops/opapi/AdaptiveMaxPool3dKernelNpuOpApi.cpp
- targets: &old [ascend-910, ascend-310p]
  ops: [logit, logit_]
  dtypes: [float16, float32, float64]
  status: fallback
  detail: before the A2, its kernel computes on the CPU
  source: https://github.com/Ascend/op-plugin/blob/517f2e7d/op_plugin/ops/opapi/LogitKernelNpuOpApi.cpp
- targets: *ascend
  ops: [nn.TransformerEncoderLayer]
  dtypes: [float16, float32]
  status: fallback
  detail: in inference it takes a fused path, aten::_transformer_encoder_layer_fwd, that has no NPU kernel
  source: https://github.com/Ascend/pytorch/issues/51

# float64 and complex
- targets: *ascend
  ops: [to.float64, double]
  dtypes: [common]
  except_dtypes: [float64]
  status: downcast
  detail: a cast to float64 on the device returns float32
  source: https://github.com/vllm-project/vllm-ascend/issues/516
- targets: [atlas-a2]
  ops: [__getitem__]
  dtypes: [complex64]
  status: unsupported
  detail: indexing a complex tensor with a tensor is refused; slicing is a view, and works
  source: https://github.com/vllm-project/vllm-omni/issues/4911
- targets: [atlas-a2]
  ops: [repeat_interleave]
  dtypes: [float64]
  status: unsupported
  detail: refused on the device in a public report
  source: https://github.com/huggingface/diffusers/issues/10428
- targets: [atlas-a2]
  ops: [expm1, expm1_]
  dtypes: [float64]
  status: unsupported
  detail: the vendor lists float64, but the device refuses it
  source: &expm1 https://github.com/sgl-project/sglang/pull/29011
- targets: [atlas-a3, ascend-950]
  ops: [expm1, expm1_]
  dtypes: [float64]
  only_if: [supported]
  status: unknown
  detail: "sources disagree: the vendor lists float64, but an Atlas A2 refuses it"
  source: *expm1

# Single chips
- targets: [ascend-950]
  ops: [to.float8_e4m3fn, to.float8_e5m2, to.float8_e8m0fnu]
  dtypes: [floating]
  status: unknown
  detail: &float8 "sources disagree: the tables list no float8, but torch_npu has operators that use it on this chip"
  source: &operators https://pypi.org/project/torch-npu/2.13.0/
- targets: [ascend-950]
  ops: ["*", "*_"]
  dtypes: [float8_e4m3fn, float8_e5m2, float8_e8m0fnu]
  only_if: [unsupported]
  status: unknown
  detail: *float8
  source: *operators
- targets: [ascend-950]
  ops: [stft]
  dtypes: [float32]
  status: unsupported
  detail: fails on this chip in a public report, from which the dtype is inferred
  source: https://github.com/vllm-project/vllm-omni/pull/7361
- targets: *old
  ops: ["*", "*_"]
  dtypes: [bfloat16]
  status: unsupported
  detail: this chip has no bfloat16
  source: https://github.com/Ascend/pytorch/blob/9e73e708/torch_npu/csrc/core/npu/NpuVariables.cpp
- targets: *old
  ops: [to.bfloat16, bfloat16]
  dtypes: [all]
  status: unsupported
  detail: this chip has no bfloat16, and cannot even cast to it
  source: https://github.com/hiyouga/LlamaFactory/issues/4165

# Other vendors
- targets: [mps]
  ops: ["*", "*_"]
  dtypes: [float64, complex128]
  status: unsupported
  detail: Apple GPUs cannot hold float64
  source: &mps https://github.com/huggingface/diffusers/issues/12653
- targets: [mps]
  ops: [to.float64, to.complex128, double, cdouble]
  dtypes: [all]
  status: unsupported
  detail: Apple GPUs cannot hold float64
  source: *mps
- targets: [cuda]
  ops: ["fft.*fft", "fft.*fft2", "fft.*fftn"]
  dtypes: [float16, complex32]
  only_if: [supported]
  status: partial
  detail: in half precision, cuFFT takes only sizes that are powers of two
  source: https://github.com/pytorch/pytorch/blob/v2.13.0/aten/src/ATen/native/cuda/CuFFTPlanCache.h
- targets: [cuda]
  ops: [range]
  dtypes: [uint8, int8, int16, int32, int64, float16, float32, float64]
  status: supported
  detail: OpInfo lacks it, but its CUDA kernel takes this dtype
  source: https://github.com/pytorch/pytorch/blob/00a02f774feab6fd1da139e99f68bd00d2666b89/aten/src/ATen/native/cuda/RangeFactories.cu
