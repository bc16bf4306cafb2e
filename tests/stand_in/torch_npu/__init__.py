"""A stand-in NPU for tests: a real PrivateUse1 device whose memory and kernels are the CPU's.

It keeps torch_npu's habits: warnings come once and on descriptor 2, `.double()` gives float32, errors come late unless
launches block, and after a device fault later operators are dropped in silence. Its results are never bundled.

STAND_IN_FAULTS plants faults, as `aten_name:dtype:fault` with commas between; `*` stands for any name or dtype.
"""

import os
import sys
import types

import torch
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

if os.environ.get("STAND_IN_BROKEN"):
    raise ImportError("libhccl.so: cannot open shared object file. Please check that the cann package is installed.")

from . import faults, kernels

__version__ = os.environ.get("STAND_IN_VERSION", "0.0.0+standin")
npu = types.ModuleType("torch_npu.npu")


def _device_count():
    return len([card for card in os.environ.get("ASCEND_RT_VISIBLE_DEVICES", "0").split(",") if card.isdigit()])


def _set_device(device):
    if log := os.environ.get("STAND_IN_CARD_LOG"):
        with open(log, "a") as file:
            print(device, file=file)


vars(npu).update(
    is_available=lambda: _device_count() > 0,
    is_initialized=lambda: True,
    device_count=_device_count,
    current_device=lambda: 0,
    set_device=_set_device,
    synchronize=faults.synchronize,
    get_device_name=lambda index=0: "Ascend910B3",
    manual_seed_all=lambda seed: None,
    get_rng_state=lambda device=None: torch.get_rng_state(),
    set_rng_state=lambda state, device=None: torch.set_rng_state(state),
    get_amp_supported_dtype=lambda: [torch.float16, torch.bfloat16],
    _is_in_bad_fork=lambda: False,
)
if not os.environ.get("STAND_IN_OLD_RELEASE"):
    npu.is_jit_compile_false = lambda: True
    npu.utils = types.SimpleNamespace(get_cann_version=lambda part: "stand-in", is_support_inf_nan=lambda: True)
sys.modules[npu.__name__] = npu
_setup_privateuseone_for_python_backend(rename="npu", backend_module=npu)
_libraries = kernels.register()
