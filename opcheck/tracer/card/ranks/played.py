"""The collectives of a process that plays one rank of many. Every other rank is taken to hold what this one does."""

from typing import Any

import torch

from opcheck.torch_tools.tensors import tensors_in

_GATHERS = ("allgather", "allgather_base", "allgather_into_tensor", "gather")
_SCATTERS = ("reduce_scatter", "reduce_scatter_base", "reduce_scatter_tensor", "scatter")


def fill_results(name: str, reduce_op: str | None, ranks: int, args: Any) -> None:
    """Write what a collective gives to the first rank. `name` is its kernel's, without marks."""
    outputs = tensors_in(args[0])
    inputs = tensors_in(args[1])
    if name in _GATHERS:
        per_input = len(outputs) // max(len(inputs), 1)
        for position, output in enumerate(outputs):
            _fill(output, inputs[position // per_input])
    elif name in _SCATTERS or name.startswith("alltoall"):
        for position, output in enumerate(outputs):
            _fill(output, inputs[position if len(inputs) == len(outputs) else 0] if inputs else None)
    elif name.startswith("recv"):
        for output in outputs:
            output.zero_()
    if reduce_op == "SUM":
        for output in outputs:
            if output.dtype is not torch.bool:
                output.mul_(ranks)


def _fill(output: torch.Tensor, source: torch.Tensor | None) -> None:
    """Fill a tensor with the start of another, or with as many copies of that as it takes."""
    if source is None or not source.numel():
        output.zero_()
        return
    copies = -(-output.numel() // source.numel())
    output.copy_(source.detach().reshape(-1).repeat(copies)[: output.numel()].view(output.shape))
