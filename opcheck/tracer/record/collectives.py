"""Runs and records the kernels of torch.distributed, whoever calls them: the program, DDP, FSDP or DTensor."""

import re
from typing import Any

from opcheck.torch_tools import internals, process_groups
from opcheck.torch_tools.tensors import tensors_in
from opcheck.tracer.emulate.machine import Machine
from opcheck.tracer.emulate.shapes import is_large
from opcheck.tracer.record.books import Bookkeeper, Observed, Watch
from opcheck.tracer.record.naming import Api

# The functions of torch.distributed, by their kernels' names without the marks `_` and `_coalesced`.
_FUNCTIONS = {
    "allreduce": "all_reduce",
    "allgather": "all_gather",
    "allgather_base": "all_gather_into_tensor",
    "allgather_into_tensor": "all_gather_into_tensor",
    "reduce_scatter_base": "reduce_scatter_tensor",
    "alltoall": "all_to_all",
    "alltoall_base": "all_to_all_single",
    "recv_any_source": "recv",
}
_GLOO_LACKS = re.compile(r"Invalid scalar type|not support|Cannot use ReduceOp|Unhandled ReduceOp|not implemented")
_SCALED_SUMS = ("AVG", "PREMUL_SUM")


def run(machine: Machine, books: Bookkeeper, kernel: Any, name: str, args: Any, kwargs: Any, watch: Watch) -> Any:
    """Run a collective, record it with its reduce operation, and return its result."""
    base = name.removeprefix("c10d::").strip("_").removesuffix("_coalesced")
    names = [parameter.name for parameter in internals.schema_of(kernel).arguments]
    tensors = tensors_in(args)
    if "barrier" in base or "process_group" not in names or not tensors:
        return kernel(*args, **kwargs)
    options = {"op": process_groups.reduce_op_of(args[names.index("reduce_op")])} if "reduce_op" in names else {}
    options |= {"src": "any"} if base == "recv_any_source" else {}
    row = f"distributed.{_FUNCTIONS.get(base, base)}"
    watch.add(name, tensors[0].dtype)
    books.record(Observed(Api(base, "", row, False), row, (tensors[0],), options, tensors, None, watch), by_kernel=True)
    if not (machine.emulates(watch.device) or machine.job.no_weights):
        return kernel(*args, **kwargs)
    # Every rank must skip the same collectives, and only the largest tensor is the same on all of them.
    if machine.job.no_weights and base not in ("gather", "scatter", "alltoall_base") and any(map(is_large, tensors)):
        return _skipped(kernel, args)
    given = list(args)
    if options.get("op") in _SCALED_SUMS:  # Gloo may lack these
        given[names.index("reduce_op")] = process_groups.boxed_sum()
    try:
        result = kernel(*given, **kwargs)
        if base not in ("send", "recv", "recv_any_source"):  # Gloo reports what it lacks only when it is waited for
            process_groups.wait_for(result[-1] if isinstance(result, tuple) else result)
    except RuntimeError as error:
        if not _GLOO_LACKS.search(str(error)):
            raise
        machine.make_up(f"the CPU cannot run a call of {row}, so its tensors kept their values")
        return _skipped(kernel, args)
    if options.get("op") == "AVG":
        for tensor in tensors_in(args[0]):
            tensor.copy_(tensor / process_groups.group_size(args[names.index("process_group")]))
    return result


def _skipped(kernel: Any, args: Any) -> Any:
    work = process_groups.finished_work(tensors_in(args[0]))
    return (args[0], work) if len(internals.schema_of(kernel).returns) > 1 else work
