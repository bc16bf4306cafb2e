"""The private parts of torch.distributed. A collective's kernel gets its group and its options as boxed objects."""

from __future__ import annotations

from typing import Any

import torch

_C: Any = torch._C


def reduce_op_of(boxed: Any) -> str:
    """Return the name of the reduce operation that a collective's kernel was given, such as SUM."""
    return str(torch.distributed.ReduceOp.RedOpType(boxed.op()).name) if hasattr(boxed, "op") else "SUM"


def boxed_sum() -> Any:
    """Return the reduce operation SUM, in the form that a collective's kernel takes."""
    return torch.classes.c10d.ReduceOp()


def group_size(boxed: Any) -> int:
    """Return the number of ranks in the group that a collective's kernel was given."""
    return int(_C._distributed_c10d.ProcessGroup.unbox(boxed).size())


def wait_for(boxed_work: Any) -> None:
    boxed_work.wait()


def finished_work(tensors: list[torch.Tensor]) -> Any:
    """Return what a collective's kernel returns once it is done."""
    future: Any = torch.futures.Future()
    future.set_result(tensors)
    return _C._distributed_c10d._create_work_from_future(future).boxed()
