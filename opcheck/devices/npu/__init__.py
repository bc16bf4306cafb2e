"""An Ascend NPU, with torch_npu."""

from opcheck.devices.description import Device
from opcheck.devices.npu.chips import CHIPS, reported_family, typed_family

# Every bundled release of torch_npu has these under `torch.npu`.
_CUDA_MEMBERS = """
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

DEVICE = Device(
    type="npu",
    title="an Ascend NPU",
    url="https://github.com/Ascend/pytorch/blob/9e73e708/torch_npu/__init__.py#L13",
    chips=CHIPS,
    typed_chip=typed_family,
    reported_chip=reported_family,
    backend="hccl",
    visible_cards="ASCEND_RT_VISIBLE_DEVICES",
    variables={
        "CUDA_VISIBLE_DEVICES": "ASCEND_RT_VISIBLE_DEVICES",
        "CUDA_LAUNCH_BLOCKING": "ASCEND_LAUNCH_BLOCKING",
        "PYTORCH_CUDA_ALLOC_CONF": "PYTORCH_NPU_ALLOC_CONF",
        "NCCL_SOCKET_IFNAME": "HCCL_SOCKET_IFNAME",
    },
    package="torch_npu",
    package_modules=("acl", "tbe", "torchair"),  # CANN brings the first two, and torch_npu's wheel holds the third
    toolkit="cann",
    porting_tool="transfer_to_npu",
    falls_back=True,
    cuda_members=frozenset(_CUDA_MEMBERS.split()),
)
