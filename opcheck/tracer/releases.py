"""The names that opcheck replaces and that older releases of torch lack. Any other name that is missing is reported."""

import sys

# Each release here is the oldest of those in CI that has these names. Some of them came a little earlier.
_PRESENT_FROM = {
    (2, 7): """torch.Event torch._C._get_accelerator torch.accelerator torch.amp.GradScaler torch.get_device_module
        torch.backends.mps.is_macos_or_newer torch.compiler.set_stance torch.cuda.MemPool
        torch.cuda.caching_allocator_enable torch.cuda.device_memory_used torch.cuda.get_per_process_memory_fraction
        torch.cuda.get_stream_from_external torch.cuda.host_memory_stats torch.cuda.host_memory_stats_as_nested_dict
        torch.cuda.is_tf32_supported torch.cuda.reset_accumulated_host_memory_stats
        torch.cuda.reset_peak_host_memory_stats torch.cuda.use_mem_pool torch.distributed.device_mesh
        torch.storage.TypedStorage.to torch.storage.UntypedStorage.to""",
    (2, 13): "torch.cuda.caching_allocator_disabled torch.cuda.current_solver_handle",
}


def may_be_absent(name: str) -> bool:
    """Return whether the torch that is loaded is too old to have this name."""
    releases = [release for release, names in _PRESENT_FROM.items() if name in names.split()]
    return bool(releases) and tuple(map(int, sys.modules["torch"].__version__.split(".")[:2])) < releases[0]
