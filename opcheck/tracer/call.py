"""One call on its way through the tracer. Each stage sets its own fields."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from opcheck.speed.flow import Operation
from opcheck.torch_tools.tensors import tensors_in
from opcheck.tracer.naming import TO, Api

HOST = torch.device("cpu")


@functools.cache
def type_of(device: torch.device) -> str:
    """Return a device's type. It is cached, since torch builds the string anew each time, and every call asks."""
    return device.type


@functools.cache
def is_card(device: torch.device) -> bool:
    """Return whether a device is neither the host nor the meta device."""
    return device.type not in ("cpu", "meta")


class TracedCall:
    def __init__(
        self,
        function: Callable[..., Any],
        api: Api,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        destination: torch.device | None = None,
    ) -> None:
        # The profile gives these.
        self.function = function
        self.api = api
        self.args = args
        self.kwargs = kwargs
        self.destination = destination  # the device that its arguments name, or the default device
        self.inputs = tensors_in((args, kwargs) if kwargs else args)
        self.models: list[torch.Tensor] = []  # it takes its dtype from these, as `type_as` does, and is not given them
        self.names_a_dtype = torch.dtype in map(type, (*args, *kwargs.values()))
        self.is_non_blocking = False
        # The card gives these before it runs.
        self.places: list[torch.device] = []  # of its inputs
        self.device = HOST  # where it computes
        self.is_in_autograd = False
        # These come as it runs.
        self.ran_a_kernel = False
        self.computing: list[tuple[str, torch.dtype]] = []  # ATen overloads other than views, each with its dtype
        self.made: list[Any] = []  # weak references to the storages that its kernels returned
        self.result: Any = None
        self.outputs: list[torch.Tensor] = []
        self.may_repeat = True  # torch alone, with no help from the card, would do the same again
        self.operation: Operation | None = None  # the recorder's note of it, which its repeats share

    @property
    def is_a_conversion(self) -> bool:
        """Return whether it is a move or a cast by one of a tensor's methods."""
        return self.api.call == TO.call

    def add_kernel(self, name: str, dtype: torch.dtype | None) -> None:
        """Count a kernel that the call has run. A view has no dtype."""
        self.ran_a_kernel = True
        if dtype is not None:
            self.computing.append((name, dtype))

    def finish(self, result: Any) -> None:
        self.result = result
        self.outputs = tensors_in(result)
