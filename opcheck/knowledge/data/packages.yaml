# Packages that need CUDA, by the names under which they are imported or installed. The verdicts are model-labelled.
# No importer derives them. Each link leads to a project of the entry or to its replacement, where a reader can check it.
#
# An entry `with_build` holds for a user who has declared that build with --have. A package that
# `runs_on_the_host` gets no stub if it is installed. `supported` with a `fix` is a step on the checklist.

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
- chips: &with_triton [atlas-a2, atlas-a3, ascend-950]
  packages: &triton [triton, pytorch_triton]
  with_build: triton_ascend
  status: supported
  says: Triton-Ascend is imported under this name, and it does not have all of Triton
  url: &triton_ascend https://github.com/triton-lang/triton-ascend/blob/a84b1eb5/README.md
- chips: *with_triton
  packages: *triton
  status: unsupported
  says: this build of Triton generates code for GPUs
  fix: >-
    Install triton-ascend in its place, and pass `--have triton-ascend`. Take it from the index that its README names,
    since PyPI has an older release than projects pin.
  url: *triton_ascend
- chips: &without_triton [ascend-910, ascend-310p, ascend-310b]
  packages: [triton, pytorch_triton, liger_kernel, fla, flash_linear_attention, cut_cross_entropy]
  status: unsupported
  says: it needs Triton, and Triton-Ascend does not serve this chip
  fix: Use plain torch operators.
  url: *triton_ascend
- chips: *with_triton
  packages: [liger_kernel]
  runs_on_the_host: true
  status: supported
  says: it has a backend for Ascend, which runs on Triton-Ascend
  needs_build: triton_ascend
  fix: &for_triton Install triton-ascend, and pass `--have triton-ascend`.
  url: https://github.com/linkedin/Liger-Kernel/blob/ead96b61/README.md?plain=1#L138
- chips: *with_triton
  packages: [fla, flash_linear_attention]
  status: supported
  says: it has a backend for Ascend, which runs on Triton-Ascend
  needs_build: triton_ascend
  fix: *for_triton
  url: https://github.com/fla-org/flash-linear-attention/blob/bc3b101d/INSTALL.md?plain=1#L52
- chips: *with_triton
  packages: [cut_cross_entropy]
  status: unknown
  says: its kernels are written in Triton, and it does not say that they run on Triton-Ascend
  fix: Use `torch.nn.functional.cross_entropy`.
  url: https://github.com/apple/ml-cross-entropy
- chips: *ascend
  packages: [bitsandbytes]
  runs_on_the_host: true
  status: unknown
  says: it lists "npu" as a device and has kernels in plain torch, but none for 8-bit optimizers, and its manual has no NPU
  fix: Use bfloat16 weights and `torch.optim.AdamW`. Or test it on a card, and pass `--have bitsandbytes`.
  url: https://github.com/bitsandbytes-foundation/bitsandbytes/blob/95f9af30/bitsandbytes/__init__.py#L31
- chips: *ascend
  packages: [apex]
  status: unsupported
  says: NVIDIA's build of apex has CUDA kernels only
  fix: Use `torch.autocast`, `torch.nn.LayerNorm` and `torch.optim.AdamW`. Or build Ascend/apex, and pass `--have apex`.
  url: https://github.com/Ascend/apex/tree/8b8bd43
- chips: *ascend
  packages: [amp_C, fused_layer_norm_cuda]
  status: unsupported
  says: it is a part of NVIDIA's apex, and is written in CUDA
  fix: Use `torch.nn.LayerNorm` and `torch.optim.AdamW`.
  url: https://github.com/NVIDIA/apex
- chips: [atlas-a2, atlas-a3, ascend-950]
  packages: [deep_ep]
  status: unknown
  says: DeepSeek's build is written in CUDA, and DeepEP-Ascend is imported under the same name
  fix: Build DeepEP-Ascend from sgl-kernel-npu, and pass `--have deep-ep`.
  url: &deep_ep https://github.com/sgl-project/sgl-kernel-npu/blob/f425bdf1/python/deep_ep/README.md
- chips: [ascend-910, ascend-310p, ascend-310b]
  packages: [deep_ep]
  status: unsupported
  says: DeepSeek's build is written in CUDA, and DeepEP-Ascend does not list this chip
  fix: Use `torch.distributed.all_to_all_single`.
  url: *deep_ep
- chips: &with_vllm [atlas-a2, atlas-a3, ascend-950, ascend-310p]
  packages: [vllm]
  with_build: vllm_ascend
  status: supported
  says: vllm-ascend is its plug-in for Ascend
  url: &vllm https://github.com/vllm-project/vllm-ascend/blob/182b75ea/docs/source/installation.md
- chips: *with_vllm
  packages: [vllm]
  status: unsupported
  says: it needs a plug-in for an NPU
  fix: Install vllm-ascend beside it, and pass `--have vllm-ascend`.
  url: *vllm
- chips: [ascend-910, ascend-310b]
  packages: [vllm]
  status: unsupported
  says: it needs a plug-in for an NPU, and vllm-ascend does not list this chip
  fix: Generate with transformers.
  url: *vllm
- chips: *ascend
  packages: [mmcv]
  runs_on_the_host: true
  status: unknown
  says: the operators in `mmcv.ops` have NPU kernels only in a build from source
  fix: Build it with FORCE_NPU=1, and pass `--have mmcv`.
  url: https://github.com/open-mmlab/mmcv/blob/a8073c74/setup.py#L401
- chips: *ascend
  packages: [awq, autoawq]
  status: unknown
  says: its kernels are written for GPUs, and it does not say that its slow form in plain torch runs on an NPU
  fix: &quantize Use `torch_npu.npu_weight_quant_batchmatmul`, with weights from the vendor's msModelSlim.
  url: https://github.com/casper-hansen/AutoAWQ/tree/88e4c76
- chips: *ascend
  packages: [torchrec]
  runs_on_the_host: true
  status: unknown
  says: &fbgemm FBGEMM's sparse operators have NPU kernels only in the vendor's fbgemm-ascend, which lacks some of them
  fix: Install fbgemm-ascend, test it on a card, and pass `--have torchrec`.
  url: &fbgemm_ascend https://github.com/pytorch/FBGEMM/issues/6114
- chips: *ascend
  packages: [fbgemm_gpu]
  runs_on_the_host: true
  status: unknown
  says: *fbgemm
  fix: Install fbgemm-ascend, test it on a card, and pass `--have fbgemm-gpu`.
  url: *fbgemm_ascend
- chips: *ascend
  packages: [torch_scatter]
  runs_on_the_host: true
  status: partial
  says: its compiled operators, such as `scatter_max`, have kernels only for the CPU and for CUDA
  fix: Use `torch.scatter_reduce` or `torch.segment_reduce`.
  url: https://github.com/rusty1s/pytorch_scatter/issues/508
- chips: *ascend
  packages: [torchcodec]
  runs_on_the_host: true
  status: unknown
  says: its build on PyPI may need CUDA's libraries, and has then failed to load on Ascend machines
  fix: Install its CPU build from PyTorch's index, decode on the host, and pass `--have torchcodec`.
  url: https://github.com/zai-org/GLM-TTS/issues/54
- chips: *ascend
  packages: [cuequivariance, cuequivariance_torch]
  runs_on_the_host: true
  status: partial
  says: its fast kernels are written in CUDA, so at most its slow form in plain torch can run
  fix: Turn it off, and use the model's layers in e3nn or in plain torch.
  url: &cuequivariance https://github.com/NVIDIA/cuEquivariance
- chips: *ascend
  packages: [cuequivariance_ops, cuequivariance_ops_torch, "cuequivariance_ops_*"]
  status: unsupported
  says: *cuda_kernels
  fix: Leave it out, and use the model's layers in e3nn or in plain torch.
  url: *cuequivariance
- chips: *ascend
  packages: &arrays [cupy, cupyx, "cupy_cuda*", pycuda, cudf, cuml, cuda_python, numba_cuda, faiss_gpu]
  status: unsupported
  says: &runtime it calls the CUDA runtime
  fix: Use torch tensors on the NPU, or the CPU form of the library, such as NumPy, pandas or faiss-cpu.
  url: https://github.com/cupy/cupy#installation
- chips: *ascend
  packages: &engine [transformer_engine, "transformer_engine_*", deep_gemm, grouped_gemm, megablocks]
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
  fix: *quantize
  url: https://github.com/Ascend/op-plugin/tree/517f2e7d/docs/zh/custom_APIs/torch_npu
- chips: *ascend
  packages: &servers [tensorrt, "tensorrt_*", tensorrt_llm, torch_tensorrt, torch2trt, onnxruntime_gpu, sgl_kernel]
  status: unsupported
  says: *runtime
  fix: Serve the model with vllm-ascend, or run an ONNX file with onnxruntime-cann.
  url: https://github.com/vllm-project/vllm-ascend
- chips: *ascend
  packages: &monitors [pynvml, nvidia_smi, nvidia_ml_py, nvidia_ml_py3, py3nvml, GPUtil, gputil, nvitop]
  status: unsupported
  says: &driver it needs NVIDIA's driver or libraries
  fix: Ask `torch.npu.mem_get_info()` and `torch.npu.utilization()`, or run `npu-smi info`.
  url: https://pypi.org/project/nvidia-ml-py/
- chips: *ascend
  packages: &libraries ["nvidia_cu*", "nvidia_nccl*", "nvidia_nv*", "nvidia_dali*", "nvidia_tensorrt*"]
  status: unsupported
  says: it is one of CUDA's libraries
  fix: Leave it out. The CPU build of torch, which torch_npu needs, does without it.
  url: https://pypi.org/project/nvidia-cudnn-cu12/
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

- chips: &other_gpus [mps, xpu, intel-arc-a]
  packages: *attention
  status: unsupported
  says: *cuda_kernels
  fix: Use `torch.nn.functional.scaled_dot_product_attention`.
  url: https://github.com/Dao-AILab/flash-attention#installation-and-features
- {chips: [mps], packages: *triton, status: unsupported, says: it has no backend for an Apple GPU, fix: &plain Use plain torch operators., url: "https://github.com/triton-lang/triton#compatibility"}
- {chips: *other_gpus, packages: [apex, amp_C, fused_layer_norm_cuda, deep_ep], status: unsupported, says: *cuda_kernels, fix: *plain, url: "https://github.com/NVIDIA/apex"}
- {chips: *other_gpus, packages: *arrays, status: unsupported, says: *runtime, fix: *plain, url: "https://github.com/cupy/cupy#installation"}
- {chips: *other_gpus, packages: *engine, status: unsupported, says: *cuda_kernels, fix: *plain, url: "https://github.com/NVIDIA/TransformerEngine"}
- {chips: *other_gpus, packages: *mamba, status: unsupported, says: *cuda_kernels, fix: *plain, url: "https://github.com/state-spaces/mamba#installation"}
- {chips: *other_gpus, packages: *quantized, status: unsupported, says: *cuda_kernels, fix: *plain, url: "https://github.com/AutoGPTQ/AutoGPTQ"}
- {chips: *other_gpus, packages: *servers, status: unsupported, says: *runtime, fix: *plain, url: "https://github.com/pytorch/TensorRT"}
- {chips: *other_gpus, packages: *monitors, status: unsupported, says: *driver, fix: Leave it out on this device., url: "https://pypi.org/project/nvidia-ml-py/"}
- {chips: *other_gpus, packages: *libraries, status: unsupported, says: *driver, fix: Leave it out on this device., url: "https://pypi.org/project/nvidia-cudnn-cu12/"}
- {chips: *other_gpus, packages: *graphics, status: unsupported, says: *cuda_kernels, fix: *plain, url: "https://github.com/NVlabs/tiny-cuda-nn"}
