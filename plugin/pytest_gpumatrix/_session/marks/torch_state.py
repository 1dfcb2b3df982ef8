"""Asks a torch that the tests have loaded what it did. Nothing here imports it."""

from __future__ import annotations

import sys
from contextlib import suppress
from typing import Any

_LARGE_CACHE = 2**29


def loaded_cuda() -> Any:
    """`torch.cuda`, or None while torch is not loaded."""
    return getattr(sys.modules.get("torch"), "cuda", None)


def is_cpu_build() -> bool:
    return getattr(getattr(sys.modules.get("torch"), "version", None), "cuda", "unknown") is None


def started_cuda() -> Any:
    """`torch.cuda`, or None while torch has not initialised CUDA."""
    cuda = loaded_cuda()
    try:
        return cuda if cuda.is_initialized() else None
    except AttributeError:
        return None


def allocation_counts(devices: int) -> list[int]:
    """How many tensors each device has been given so far."""
    cuda = started_cuda()
    try:
        if hasattr(cuda, "memory_stats_as_nested_dict"):  # several times faster than the flat form
            nested = map(cuda.memory_stats_as_nested_dict, range(devices))
            return [statistics["allocation"]["all"]["allocated"] for statistics in nested]
        if hasattr(cuda, "memory_stats"):
            return [cuda.memory_stats(device).get("allocation.all.allocated", 0) for device in range(devices)]
    except (RuntimeError, KeyError):  # the suite has hidden a card, or torch has another allocator
        pass
    return [0] * devices


def release_large_cache() -> None:
    """Gives memory that torch keeps only for reuse back to the driver, if there is much of it."""
    cuda = started_cuda()
    with suppress(AttributeError, RuntimeError):
        if cuda.memory_reserved() - cuda.memory_allocated() > _LARGE_CACHE:
            cuda.empty_cache()


def make_current(device: int) -> None:
    """Lets a bare "cuda" mean this device."""
    cuda = loaded_cuda()
    if hasattr(cuda, "set_device") and (started_cuda() or (device and cuda.is_available())):
        cuda.set_device(device)
