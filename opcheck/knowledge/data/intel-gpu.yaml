# What happens on an Intel GPU to CUDA's APIs and packages, and to the operators that OpInfo lacks.
# The verdicts are model-labelled. The entries have the form of those in apis.yaml, packages.yaml and corrections.yaml.

- chips: &intel [xpu, intel-arc-a]
  leftovers: [cuda, Tensor.cuda]
  status: unsupported
  says: &no_cuda the builds of torch for an Intel GPU have no CUDA
  fix: Use `.to("xpu")`, or take the device from a tensor with `x.device`.
  url: &guide https://github.com/pytorch/pytorch/tree/v2.13.0/torch/xpu
- chips: *intel
  leftovers: [torch.autocast]
  status: partial
  says: autocast for CUDA does nothing to tensors on an Intel GPU
  fix: Use `torch.autocast("xpu")`.
  url: https://github.com/pytorch/pytorch/blob/v2.13.0/torch/amp/autocast_mode.py
- chips: *intel
  leftovers: [torch.amp.GradScaler]
  status: partial
  says: without CUDA, a GradScaler for CUDA turns itself off
  fix: Use `torch.amp.GradScaler("xpu")`, or bfloat16, which needs no scaler.
  url: https://github.com/pytorch/pytorch/blob/v2.13.0/torch/amp/grad_scaler.py
- chips: *intel
  leftovers: [torch.cuda.empty_cache, "torch.cuda.manual_seed*", "torch.cuda.seed*", torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all, torch.cuda.is_bf16_supported, "torch.cuda.*memory_allocated", "torch.cuda.*memory_reserved"]
  status: partial
  says: without CUDA it does nothing, or answers with nothing
  fix: &torch_xpu Use `torch.xpu` or `torch.accelerator`.
  url: *guide
- chips: *intel
  leftovers: ["torch.cuda.*"]
  status: unsupported
  says: *no_cuda
  fix: *torch_xpu
  url: *guide
- chips: *intel
  leftovers: [nccl]
  status: unsupported
  says: *no_cuda
  fix: Use the backend "xccl".
  url: https://github.com/intel/torch-xpu-ops/tree/ab84f925/src/xccl
- chips: *intel
  apis: ["torch.cuda.nccl.*", "torch.cuda.nvtx.*", "torch.utils.cpp_extension.*"]
  status: unsupported
  says: it serves only NVIDIA's cards
  fix: Leave it out on an Intel GPU, or write the kernel in SYCL.
  url: *guide
- except_chips: *intel
  leftovers: [xpu, xccl, Tensor.xpu, "torch.xpu.*"]
  status: unsupported
  says: only a machine with an Intel GPU has this device
  fix: Take the device from `torch.accelerator.current_accelerator()`.
  url: *guide

- chips: *intel
  packages: [triton, pytorch_triton]
  status: supported
  says: torch for an Intel GPU brings Intel's build of Triton
  url: https://github.com/intel/intel-xpu-backend-for-triton

- chips: *intel
  ops: [randperm]
  dtypes: [uint8, int8, int16, int32, int64, float16, float32]
  status: supported
  says: &has_a_kernel OpInfo lacks it, but its kernel takes this dtype
  url: https://github.com/intel/torch-xpu-ops/blob/ab84f925/src/ATen/native/xpu/sycl/RandpermKernel.cpp
- chips: *intel
  ops: [amp.GradScaler]
  dtypes: [float16, float32]
  status: supported
  says: *has_a_kernel
  url: https://github.com/intel/torch-xpu-ops/blob/ab84f925/src/ATen/native/xpu/sycl/AmpKernels.cpp
- chips: *intel
  ops: [optim.Adam, optim.AdamW]
  dtypes: [float16, bfloat16, float32]
  status: supported
  says: *has_a_kernel
  url: https://github.com/intel/torch-xpu-ops/blob/ab84f925/src/ATen/native/xpu/sycl/FusedAdamKernels.cpp
