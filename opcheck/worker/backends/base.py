"""What the worker asks of a device."""

from __future__ import annotations

import itertools
import os
import platform
from typing import Any, ClassVar, Mapping

from opcheck.worker.messages import error_text


class Absent(Exception):
    """The device cannot be probed here; the message says why."""


class Backend:
    is_host: ClassVar[bool] = False
    # The worker's environment. None removes a variable.
    variables: ClassVar[Mapping[str, str | None]] = {}
    # The user's own settings that change what the device does.
    recorded: ClassVar[tuple[str, ...]] = ()

    def __init__(self, device: str) -> None:
        self.device = device
        self.kind, _, index = device.partition(":")
        self.index = int(index or 0)
        self._controls = itertools.count(1)

    def set_environment(self) -> None:
        for name, value in {"TORCH_CPP_LOG_LEVEL": "WARNING", **self.variables}.items():
            os.environ.pop(name, None)
            if value is not None:
                os.environ[name] = value

    def why_absent(self) -> str | None:
        """Return why the device is absent, if any worker can see that at no cost."""
        return None

    @property
    def module(self) -> Any:
        """Return torch's module for this device, such as `torch.cuda`, or None."""
        import torch

        return getattr(torch, self.kind, None)

    def open(self) -> None:
        """Make the device ready, or raise Absent."""
        reason = self.why_absent()
        if reason:
            raise Absent(reason)
        if hasattr(self.module, "is_available") and not self.module.is_available():
            raise Absent(f"torch finds no {self.kind} device")
        if hasattr(self.module, "device_count") and self.index >= self.module.device_count():
            raise Absent(f"{self.device} is not among the {self.module.device_count()} visible {self.kind} devices")
        if hasattr(self.module, "set_device"):
            self.module.set_device(self.index)

    def synchronize(self) -> None:
        if hasattr(self.module, "synchronize"):
            self.module.synchronize()

    def facts(self) -> dict[str, str]:
        """Return the chip and the versions that describe this target, apart from torch's version."""
        return {}

    def describe(self) -> dict[str, str]:
        """Return the target's environment, for the report."""
        import torch

        settings = {name: os.environ[name] for name in self.recorded if name in os.environ}
        return {"torch": str(torch.__version__), **self.facts(), "python": platform.python_version(), **settings}

    def why_unhealthy(self) -> str | None:
        """Return why a known sum fails on the device, or None if it is right.

        Its values change each time, so stale memory cannot pass for a result.
        """
        import torch

        start = float(next(self._controls) % 500)
        try:
            values = torch.tensor([start, start + 1, start + 2]).to(self.device)
            result = values + values
            self.synchronize()
            found = result.cpu().tolist()
        except Exception as error:
            return error_text(error)
        if found == [2 * start, 2 * start + 2, 2 * start + 4]:
            return None
        return "a known sum gave the wrong values"
