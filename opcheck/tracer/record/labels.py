"""Labels each autograd node with the call that made it, so that a gradient is found at its forward line."""

import threading
from typing import Any, NamedTuple

import torch

from opcheck.torch_tools import modes
from opcheck.tracer.record.call_log import LoggedCall

_KEY = "opcheck"


class Label(NamedTuple):
    forward: LoggedCall | None  # None for a call that does not count, such as one on the host
    device: torch.device
    counts: bool = True  # a call may make several nodes, and only one counts as its gradient


def label_of(node: Any) -> Label | None:
    """Return the label of an autograd node, if it has one."""
    return None if node is None else node.metadata.get(_KEY)


def nodes_of(tensors: list[torch.Tensor]) -> list[Any]:
    """Return the autograd nodes that these tensors have now."""
    if not torch.is_grad_enabled():
        return []
    return [tensor.grad_fn for tensor in tensors if tensor.requires_grad]


class Labeller(threading.local):
    def __init__(self) -> None:
        self._waiting: tuple[list[torch.Tensor], Label, list[Any]] | None = None

    def label(self, outputs: list[torch.Tensor], label: Label, older: list[Any]) -> None:
        """Label the nodes that a call has made. `older` are those that its inputs had before it."""
        waiting: list[tuple[Any, bool]] = [
            (output.grad_fn, label.counts and not index) for index, output in enumerate(outputs) if output.requires_grad
        ]
        while waiting:
            node, counts = waiting.pop()
            # A custom Function's backward is Python, whose calls have lines of their own.
            if node is None or hasattr(node, "variable") or modes.is_written_in_python(node):
                continue
            if _KEY not in node.metadata and not any(node is other for other in older):
                node.metadata[_KEY] = label._replace(counts=counts)
                waiting += [(earlier, False) for earlier, _ in node.next_functions]

    def label_later(self, outputs: list[torch.Tensor], label: Label, inputs: list[torch.Tensor]) -> None:
        """Label a lone kernel's node. Autograd joins it to the results only after the kernel has returned."""
        if older := nodes_of(inputs):
            self._waiting = outputs, label, older

    def catch_up(self) -> None:
        if waiting := self._waiting:
            self._waiting = None
            with modes.without_function_modes():
                self.label(*waiting)
