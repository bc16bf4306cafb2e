# Packages that need CUDA, by the names under which they are imported or installed. The verdicts are model-labelled.
# No importer derives them. Each link leads to a project of the entry or to its replacement, where a reader can check it.

- chips: &ascend [atlas-a2, atlas-a3, ascend-950, ascend-910, ascend-310p, ascend-310b]
  packages: &attention
    - flash_attn
    - flash_attn_2_cuda
    - flash_attn_3
    - flash_attn_interface
    - vllm_flash_attn
    - xformers
    - sageattention
    - flashinfer
    - flashinfer_python
    - flash_mla
  status: unsupported
  says: &cuda_kernels its kernels are written in CUDA
  fix: Use `torch.nn.functional.scaled_dot_product_attention`, or `torch_npu.npu_fusion_attention`.
  url: https://github.com/huggingface/transformers/issues/36618
- chips: *ascend
  packages: &triton [triton, pytorch_triton]
  status: unsupported
  says: this build of Triton generates code for GPUs
  fix: Install triton-ascend in its place, and test each kernel there.
  url: &triton_ascend https://github.com/Ascend/pytorch/blob/9e73e708/docs/zh/user_guide/torch_compile/compilation_backend/inductor.md
- chips: *ascend
  packages: [liger_kernel, fla, flash_linear_attention, cut_cross_entropy]
  status: unknown
  says: its kernels are written in Triton, so it needs triton-ascend, and no source here says that they run on it
  fix: Install triton-ascend and test it, or use the plain torch form of each layer.
  url: *triton_ascend
- chips: *ascend
  packages: [bitsandbytes]
  status: unsupported
  says: its kernels are written for GPUs
  fix: Use bfloat16 weights and `torch.optim.AdamW`, or quantize with the vendor's msModelSlim.
  url: https://github.com/bitsandbytes-foundation/bitsandbytes
- chips: *ascend
  packages: &apex [apex, amp_C, fused_layer_norm_cuda]
  status: unsupported
  says: NVIDIA's build of apex has CUDA kernels only
  fix: Use `torch.autocast`, `torch.nn.LayerNorm` and `torch_npu.optim.NpuFusedAdamW`.
  url: https://github.com/NVIDIA/apex
- chips: *ascend
  packages: &arrays [cupy, cupyx, "cupy_cuda*", pycuda, cudf, cuml, cuda_python, numba_cuda, faiss_gpu]
  status: unsupported
  says: &runtime it calls the CUDA runtime
  fix: Use torch tensors on the NPU, or the CPU form of the library, such as NumPy, pandas or faiss-cpu.
  url: https://github.com/cupy/cupy#installation
- chips: *ascend
  packages: &engine [transformer_engine, "transformer_engine_*", deep_ep, deep_gemm, grouped_gemm, megablocks]
  status: unsupported
  says: *cuda_kernels
  fix: Use the vendor's MindSpeed, or `torch_npu.npu_grouped_matmul` and the other `npu_*` operators.
  url: https://github.com/Ascend/MindSpeed
- chips: *ascend
  packages: &mamba [mamba_ssm, causal_conv1d, causal_conv1d_cuda, selective_scan_cuda]
  status: unsupported
  says: *cuda_kernels
  fix: Use the plain torch form of the layer, as the Mamba models of transformers do without this package.
  url: https://github.com/state-spaces/mamba#installation
- chips: *ascend
  packages: &quantized [auto_gptq, awq_ext, autoawq_kernels, exllamav2, exllamav3, marlin, eetq]
  status: unsupported
  says: *cuda_kernels
  fix: Use `torch_npu.npu_weight_quant_batchmatmul`, with weights from the vendor's msModelSlim.
  url: https://github.com/Ascend/op-plugin/tree/517f2e7d/docs/zh/custom_APIs/torch_npu
- chips: *ascend
  packages: &servers [tensorrt, "tensorrt_*", tensorrt_llm, torch_tensorrt, torch2trt, onnxruntime_gpu, sgl_kernel]
  status: unsupported
  says: *runtime
  fix: Serve the model with vllm-ascend, or run an ONNX file with onnxruntime-cann.
  url: https://github.com/vllm-project/vllm-ascend
- chips: *ascend
  packages: &monitors [pynvml, nvidia_smi, py3nvml, GPUtil, gputil, nvitop, nvtx, "nvidia_*"]
  status: unsupported
  says: &driver it needs NVIDIA's driver or libraries
  fix: Ask `torch.npu.mem_get_info()` and `torch.npu.utilization()`, or run `npu-smi info`.
  url: https://pypi.org/project/nvidia-ml-py/
- chips: *ascend
  packages: &graphics
    - tinycudann
    - nvdiffrast
    - kaolin
    - gsplat
    - diff_gaussian_rasterization
    - simple_knn
    - pointnet2_ops
    - MultiScaleDeformableAttention
    - multiscaledeformableattention
    - "spconv_cu*"
  status: unsupported
  says: *cuda_kernels
  fix: See whether the vendor's DrivingSDK has the operator, or write it in plain torch.
  url: https://github.com/Ascend/DrivingSDK

- chips: [mps]
  packages: *attention
  status: unsupported
  says: *cuda_kernels
  fix: Use `torch.nn.functional.scaled_dot_product_attention`.
  url: https://github.com/Dao-AILab/flash-attention#installation-and-features
- {chips: [mps], packages: *triton, status: unsupported, says: it has no backend for an Apple GPU, fix: &plain Use plain torch operators., url: "https://github.com/triton-lang/triton#compatibility"}
- {chips: [mps], packages: *apex, status: unsupported, says: *cuda_kernels, fix: *plain, url: "https://github.com/NVIDIA/apex"}
- {chips: [mps], packages: *arrays, status: unsupported, says: *runtime, fix: *plain, url: "https://github.com/cupy/cupy#installation"}
- {chips: [mps], packages: *engine, status: unsupported, says: *cuda_kernels, fix: *plain, url: "https://github.com/NVIDIA/TransformerEngine"}
- {chips: [mps], packages: *mamba, status: unsupported, says: *cuda_kernels, fix: *plain, url: "https://github.com/state-spaces/mamba#installation"}
- {chips: [mps], packages: *quantized, status: unsupported, says: *cuda_kernels, fix: *plain, url: "https://github.com/AutoGPTQ/AutoGPTQ"}
- {chips: [mps], packages: *servers, status: unsupported, says: *runtime, fix: *plain, url: "https://github.com/pytorch/TensorRT"}
- {chips: [mps], packages: *monitors, status: unsupported, says: *driver, fix: Leave it out on a Mac., url: "https://pypi.org/project/nvidia-ml-py/"}
- {chips: [mps], packages: *graphics, status: unsupported, says: *cuda_kernels, fix: *plain, url: "https://github.com/NVlabs/tiny-cuda-nn"}
