"""The private parts of torch.distributed. A collective's kernel gets its group and its options as boxed objects."""

from __future__ import annotations

import importlib
from contextvars import ContextVar
from typing import Any, Callable

import torch

_C: Any = torch._C
CAN_FIND_GROUPS = hasattr(getattr(getattr(_C, "_distributed_c10d", None), "Work", None), "unbox")
# An older fake group is written in Python, so its collectives reach no kernel and cannot be checked.
CAN_PLAY_RANKS = CAN_FIND_GROUPS and hasattr(_C._distributed_c10d, "FakeProcessGroup")
_REDUCING_METHODS = ("allreduce", "allreduce_coalesced", "reduce", "reduce_scatter", "_reduce_scatter_base")
_reduce_op = ContextVar("reduce_op", default="SUM")


def remember_reduce_ops(wrap: Callable[..., None]) -> None:
    """Where a kernel cannot read its reduce operation, as in torch 2.7, note it as Python passes it to the group."""

    def remembering(real: Any, /, *args: Any, **kwargs: Any) -> Any:
        given = (getattr(value, "reduceOp", value) for value in (*args, *kwargs.values()))
        operations: list[Any] = [value for value in given if isinstance(value, torch.distributed.ReduceOp)]
        token = _reduce_op.set(next((getattr(operation, "op", operation).name for operation in operations), "SUM"))
        try:
            return real(*args, **kwargs)
        finally:
            _reduce_op.reset(token)

    if not hasattr(boxed_sum(), "op"):
        for method in _REDUCING_METHODS:
            wrap(torch.distributed.ProcessGroup, method, remembering)


def reduce_op_of(boxed: Any) -> str:
    """Return the name of the reduce operation that a collective's kernel was given, such as SUM."""
    if hasattr(boxed, "op"):
        return str(torch.distributed.ReduceOp.RedOpType(boxed.op()).name)
    return _reduce_op.get()


def boxed_sum() -> Any:
    """Return the reduce operation SUM, in the form that a collective's kernel takes."""
    return torch.classes.c10d.ReduceOp()


def group_of(boxed: Any) -> Any:
    """Return the group that a collective's kernel was given, or None where torch cannot tell, as in 2.1."""
    if not CAN_FIND_GROUPS:
        return None
    return _C._distributed_c10d.ProcessGroup.unbox(boxed)


def work_of(boxed: Any) -> Any:
    """Return the work that a collective's kernel has returned, as the very object that the program will get."""
    return _C._distributed_c10d.Work.unbox(boxed)


def wrap_waiting(wrap: Callable[..., None], around: Callable[..., Any]) -> None:
    """Have `around(original, work, ...)` run when the program waits for a collective."""
    wrap(_C._distributed_c10d.Work, "wait", around)


def name_and_ranks(group: Any) -> tuple[str, list[int]]:
    """Return the name that all ranks have for a group, and its ranks. One that torch has not registered has none."""
    world = torch.distributed.distributed_c10d._world
    if group in world.pg_names:
        return world.pg_names[group], list(world.pg_group_ranks[group])
    return "", []


def allow_sync_norm_on_the_host(replace: Callable[..., None]) -> None:
    """Take away the step of DistributedDataParallel that refuses SyncBatchNorm for a module on the CPU."""
    replace(torch.nn.parallel.DistributedDataParallel, "_passing_sync_batchnorm_handle", lambda *_, **__: None)


def groups_so_far() -> int:
    """Return how many groups this rank has made. torch names the next by that number."""
    return int(torch.distributed.distributed_c10d._world.group_count)


def default_store() -> Any:
    """Return the store through which the ranks have found each other."""
    return torch.distributed.distributed_c10d._get_default_store()


def wait_for(boxed_work: Any) -> None:
    boxed_work.wait()


def finished_work(tensors: list[torch.Tensor]) -> Any:
    """Return what a collective's kernel returns once it is done."""
    future: Any = torch.futures.Future()
    future.set_result(tensors)
    return _C._distributed_c10d._create_work_from_future(future).boxed()


def fake_backend() -> str:
    """Return the name of torch's backend that has no other processes. Its module registers it."""
    importlib.import_module("torch.testing._internal.distributed.fake_pg")
    return "fake"


def store_in_memory() -> Any:
    """Return a store for a group that has one process."""
    return _C._distributed_c10d.HashStore()
