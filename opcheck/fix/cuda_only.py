"""Knows what torch.npu has too, and which branches must stay CUDA's alone."""

import re
from collections.abc import Iterator
from typing import Any

import libcst as cst
from libcst import matchers

from opcheck.fix.source import PythonFile, last_name
from opcheck.knowledge.uses import cuda_packages

# Every bundled release of torch_npu has these under `torch.npu`, with the meaning that they have under `torch.cuda`.
_SHARED = """
    amp.autocast amp.GradScaler amp.custom_fwd amp.custom_bwd is_available is_initialized is_bf16_supported init
    device device_count device_of current_device set_device get_device_name get_device_properties synchronize
    Stream Event stream current_stream default_stream set_stream is_current_stream_capturing
    manual_seed manual_seed_all seed seed_all initial_seed default_generators
    get_rng_state get_rng_state_all set_rng_state set_rng_state_all
    empty_cache ipc_collect mem_get_info memory_allocated max_memory_allocated memory_reserved max_memory_reserved
    memory_stats memory_summary reset_peak_memory_stats reset_max_memory_allocated reset_max_memory_cached
    reset_accumulated_memory_stats set_per_process_memory_fraction utilization
    FloatTensor HalfTensor BFloat16Tensor LongTensor IntTensor ShortTensor CharTensor ByteTensor BoolTensor
"""
SHARED_MEMBERS = frozenset(_SHARED.split())
NVTX_RANGE, NVTX_MARKS = "nvtx.range", ("nvtx.range_push", "nvtx.range_pop", "nvtx.mark")
_GUARDED = ("get_device_capability", NVTX_RANGE, *NVTX_MARKS)  # a rewrite gives these an answer on an NPU
_ACTS = matchers.Call() | matchers.Import() | matchers.ImportFrom()
_A_CUDA_KERNEL = re.compile(r"cuda|cudnn|triton|flash|kernel|fused|nvml|\b_C\b|_ext\b|ext_module|\.apply$", re.I)


def member_of_cuda(name: str) -> str:
    """Return `amp.autocast` for `torch.cuda.amp.autocast`, or nothing for a name outside torch.cuda."""
    plain = re.sub(r"\.(autocast_mode|grad_scaler|memory|random|streams)\.", ".", name)
    return plain.removeprefix("torch.cuda.") if plain.startswith("torch.cuda.") else ""


def guards_cuda_alone(source: PythonFile, test: cst.CSTNode) -> bool:
    """Return whether a test of the device keeps the program from code that only CUDA can run."""
    return any(_needs_cuda(source, call) for part in _guarded(source, test) for call in matchers.findall(part, _ACTS))


def _guarded(source: PythonFile, test: cst.CSTNode) -> Iterator[cst.CSTNode]:
    """Yield the code that a test decides about. After an assertion or an early return, that is its whole function."""
    inner: Any = test
    for node in source.ancestors(test):
        if isinstance(node, cst.BooleanOperation):
            yield node
        elif isinstance(node, cst.If | cst.IfExp | cst.Assert) and inner is node.test:
            yield node
            leaves = matchers.findall(node, matchers.Return() | matchers.Raise() | matchers.Assert())
            yield from filter(None, [source.around(node, cst.FunctionDef)] if leaves else [])
            return
        elif isinstance(node, cst.BaseSmallStatement):
            return
        inner = node


def _needs_cuda(source: PythonFile, node: Any) -> bool:
    if not isinstance(node, cst.Call):
        return any(word in cuda_packages() or word == "cpp_extension" for word in re.findall(r"\w+", source.code(node)))
    name = source.imported_as(node.func)
    if member := member_of_cuda(name):
        return member not in SHARED_MEMBERS and member not in _GUARDED
    if name.partition(".")[0] in cuda_packages() or "cpp_extension" in name:
        return True
    callee = node.func.value if isinstance(node.func, cst.Subscript) else node.func  # a Triton kernel has a grid
    words = re.sub(r"\(.*\)", "", source.code(callee), flags=re.DOTALL)
    is_harmless = last_name(callee) == "cuda" or name.startswith("torch.")
    return not is_harmless and bool(_A_CUDA_KERNEL.search(words))
