"""Lets one rank of an NCCL or HCCL job run on a played device: Gloo carries its collectives."""

import re
from collections.abc import Callable
from typing import Any

import torch

from opcheck.tracer.shims import Patch
from opcheck.worker import internals


def install(patch: Patch) -> None:
    if not torch.distributed.is_available():
        return
    for name, at in (("init_process_group", 0), ("new_group", 2)):
        patch(torch.distributed, name, _over_gloo(getattr(torch.distributed, name), at))
    patch(torch.distributed, "barrier", _barrier)
    wrapper: Any = torch.nn.parallel.DistributedDataParallel
    wrap = wrapper.__init__

    def wrap_on_host(self: Any, module: Any, device_ids: Any = None, *args: Any, **kwargs: Any) -> None:
        with internals.without_function_modes():  # so that it sees where the weights really are
            wrap(self, module, None, *args, **kwargs)

    patch(wrapper, "__init__", wrap_on_host)


def _barrier(group: Any = None, async_op: bool = False, *_: Any, **__: Any) -> Any:
    """torch's own would make a tensor on the played NPU from C++."""
    with internals.without_function_modes(), internals.without_kernel_modes():
        return torch.distributed.all_reduce(torch.zeros(1), group=group, async_op=async_op)


def _over_gloo(function: Any, at: int) -> Callable[..., Any]:
    def backend(name: Any) -> Any:
        return "gloo" if name is None or re.search("[nh]ccl", str(name), re.IGNORECASE) else name

    def call(*args: Any, **kwargs: Any) -> Any:
        kwargs.pop("device_id", None)
        if len(args) > at:
            return function(*args[:at], backend(args[at]), *args[at + 1 :], **kwargs)
        return function(*args, **{**kwargs, "backend": backend(kwargs.get("backend"))})

    return call
