"""Picks the cases that differ, out of the hundreds that OpInfo can give for one cell."""

from __future__ import annotations

import itertools
from typing import Any, Hashable, Iterator

import torch

from opcheck.worker.samples.base import Sample

AT_LEAST = 4  # real cases, however alike they are
MAX_LOOKED_AT = 400
LARGE = 20_000  # elements; a large case says no more about a dtype than a small one
MAX_BUILT = 2_000_000  # elements


def choose(samples: Iterator[Sample]) -> tuple[list[Sample], int]:
    """Return each case that has a new kind of argument, and how many cases were looked at."""
    chosen: list[Sample] = []
    seen: set[Hashable] = set()
    real = built = looked_at = 0
    for sample in itertools.islice(samples, MAX_LOOKED_AT):
        looked_at += 1
        size = sum([tensor.numel() for tensor in sample.tensors])
        built += size
        if real and size > LARGE:
            if built > MAX_BUILT:
                break
            continue
        degenerate = sample.degenerate  # kept apart: what it shows does not count as shown
        features: set[Hashable] = {(degenerate, len(sample.args), *sample.kwargs)}
        features.update([(degenerate, key, _kind(value)) for key, value in enumerate(sample.args)])
        features.update([(degenerate, key, _kind(value)) for key, value in sample.kwargs.items()])
        if sample.essential or not features <= seen or (real < AT_LEAST and not degenerate):
            seen |= features
            real += not degenerate
            chosen.append(sample)
    return chosen, looked_at


def _kind(value: Any) -> Any:
    """Return the facts about an argument that a kernel is likely to branch on."""
    if isinstance(value, torch.Tensor):
        return value.dim(), min(value.numel(), 2), value.dtype, value.layout
    if value is None or isinstance(value, (bool, str, torch.dtype, torch.memory_format)):
        return str(value)
    if isinstance(value, (int, float)):
        return type(value), (value > 0) + (value > 1) + (value > 2) - (value < 0), value % 1 == 0
    if isinstance(value, (list, tuple)):
        return frozenset([_kind(item) for item in value[:8]]), min(len(value), 3)
    return type(value)
