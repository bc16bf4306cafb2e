"""The dtypes that OpInfo declares for CUDA and MPS, read on a machine that has neither."""

from __future__ import annotations

import ast
import copy
import inspect
import re
import unittest
from typing import Any
from unittest import mock

import torch

from opcheck.worker.samples.opinfo import database, internal
from opcheck.worker.tensors import dtype_name

# The lists are computed on import from the card that is present. These flags describe an A100.
_TRUE_OF_THE_CARD = re.compile(r"SM(53|60|70|75|80)OrLater|PLATFORM_SUPPORTS_(BF16\w*|HALF_ATOMICS|\w+_ATTENTION)")
_MACOS = 15.0


def declared_dtypes(device: str) -> dict[str, dict[str, Any]]:
    """It must be the first thing in its process to load OpInfo."""
    flags = internal("common_cuda")
    for name in filter(_TRUE_OF_THE_CARD.fullmatch, dir(flags)):
        setattr(flags, name, True)
    mps = _Mps() if device == "mps" else None
    return {name: _declared(op, device, mps) for name, op in database().items()}


def _declared(op: Any, device: str, mps: _Mps | None) -> dict[str, Any]:
    forward, backward = op.supported_dtypes(device), op.supported_backward_dtypes(device)
    facts = {
        "forward": forward,
        "backward": backward,
        "failing": [d for d in forward if mps and mps.fails(op, d, "test_output_match")],
        "failing_backward": [d for d in backward if mps and mps.fails(op, d, "test_output_grad_match")],
        "unimplemented": [d for d in forward if mps and mps.lacks(op, d)],
    }
    return {
        **{key: sorted(map(dtype_name, dtypes)) for key, dtypes in facts.items()},
        "differentiable": op.supports_autograd,
        "tested": not _excused(op, "TestCommon", "test_dtypes", device, None),
    }


def _excused(op: Any, suite: str, test: str, device: str, dtype: torch.dtype | None) -> bool:
    """Whether PyTorch's own CI skips this test, or expects it to fail."""
    return any(
        decorator is unittest.expectedFailure or "skip" in getattr(decorator, "__qualname__", "")
        for info in op.decorators
        if hasattr(info, "is_active") and info.is_active(suite, test, device, dtype, {})
        for decorator in info.decorators
    )


class _Mps:
    """The failures that PyTorch expects on MPS. It defines them only where MPS is available."""

    def __init__(self) -> None:
        database()
        with mock.patch.object(torch.backends.mps, "is_available", return_value=True):
            self._module = internal("common_mps")
        self._module.MACOS_VERSION = _MACOS
        self._modified: dict[tuple[int, str], Any] = {}
        self._unimplemented: dict[str, list[str] | None] = {}
        for node in ast.walk(ast.parse(inspect.getsource(self._module))):
            target = node.target if isinstance(node, ast.AnnAssign) else getattr(node, "targets", [None])[0]
            if getattr(target, "id", "") == "UNIMPLEMENTED_XFAILLIST":
                table: Any = node.value  # type: ignore[attr-defined]
                for key, value in zip(table.keys, table.values):
                    self._unimplemented[key.value] = [d.attr for d in value.elts] if hasattr(value, "elts") else None

    def fails(self, op: Any, dtype: torch.dtype, test: str) -> bool:
        modifier = self._module.mps_ops_grad_modifier if "grad" in test else self._module.mps_ops_modifier
        if (id(op), test) not in self._modified:
            self._modified[id(op), test] = modifier([copy.copy(op)])[0]
        return _excused(self._modified[id(op), test], "TestConsistency", test, "mps", dtype)

    def lacks(self, op: Any, dtype: torch.dtype) -> bool:
        names = self._unimplemented.get(op.name + op.variant_test_name, [])
        return names is None or dtype in [getattr(torch, name) for name in names]
