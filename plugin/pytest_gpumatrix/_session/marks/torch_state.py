"""Asks a torch that the tests have loaded what it did. Nothing here imports it."""

from __future__ import annotations

import sys
from typing import Any


def loaded_cuda() -> Any:
    """`torch.cuda`, or None while torch is not loaded."""
    return getattr(sys.modules.get("torch"), "cuda", None)


def started_cuda() -> Any:
    """`torch.cuda`, or None while torch has not initialised CUDA."""
    cuda = loaded_cuda()
    try:
        return cuda if cuda.is_initialized() else None
    except AttributeError:
        return None


def never_started_cuda() -> bool:
    return sys.modules.get("torch") is not None and started_cuda() is None


def allocation_counts(devices: int) -> list[int]:
    """How many tensors each device has been given so far."""
    statistics: Any = getattr(started_cuda(), "memory_stats", lambda device: {})
    return [statistics(device).get("allocation.all.allocated", 0) for device in range(devices)]


def make_current(device: int) -> None:
    """Lets a bare "cuda" mean this device."""
    cuda = loaded_cuda()
    if hasattr(cuda, "set_device") and (started_cuda() or (device and cuda.is_available())):
        cuda.set_device(device)
